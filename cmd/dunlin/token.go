package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/internal/datadir"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
)

// signerFlags say where a command that signs its own tokens finds the secret.
type signerFlags struct {
	Data        datadir.Dir `default:"${data}" placeholder:"DIR" help:"The server's data folder (${default})."`
	TokenSecret string      `placeholder:"SECRET" help:"The server's HS256 secret, if it is not the one in the data folder."`
	Workspace   string      `default:"default" help:"The user's workspace."`
}

func (f signerFlags) secret() ([]byte, error) {
	if f.TokenSecret != "" {
		return []byte(f.TokenSecret), nil
	}
	notice, err := f.Data.Notice()
	if err != nil {
		return nil, err
	}
	if notice.OwnSecret {
		return nil, fmt.Errorf("the server in %s was given its own token secret: set DUNLIN_TOKEN_SECRET to the same", f.Data)
	}
	secret, err := f.Data.Secret()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`there is no server's data in %s: run "dunlin serve" here first, or pass --data, or set DUNLIN_TOKEN_SECRET`, f.Data)
	}
	return secret, err
}

// serverURL returns given, or else the URL of the server that uses the data folder.
func (f signerFlags) serverURL(given string) (string, error) {
	if given != "" {
		return given, nil
	}
	notice, err := f.Data.Notice()
	return cmp.Or(notice.URL, "http://"+defaultListen), err
}

type tokenCommand struct {
	User   string            `arg:"" help:"Whom the token speaks for. Users need no signing up."`
	Role   string            `enum:"member,server,admin,compliance" default:"member" env:"-" help:"member, server, admin or compliance."`
	TTL    protocol.Duration `default:"24h" env:"-" help:"How long it lasts, in s, m, h, d or y."`
	Link   bool              `env:"-" xor:"kind" help:"Print a link that signs in to the web pages once, within an hour, for --ttl."`
	Backup bool              `env:"-" xor:"kind" help:"Print a token that only takes backups. Guard it like the secret, which a backup holds."`
	URL    string            `help:"With --link, the server. By default, the one that uses the data folder."`
	JSON   bool              `env:"-" help:"Print JSON."`
	signerFlags
}

func (c *tokenCommand) Run(_ context.Context, streams console) error {
	identity := protocol.Identity{Workspace: c.Workspace, User: c.User, Role: protocol.Role(c.Role)}
	if c.Role == "member" {
		identity.Role = protocol.RoleMember
	}
	if c.TTL == protocol.Never {
		return errors.New("a token must expire: give --ttl a length of time")
	}
	secret, err := c.secret()
	if err != nil {
		return err
	}
	if c.Link {
		return c.printLink(streams, secret, identity)
	}
	expires := time.Now().Add(time.Duration(c.TTL)).Truncate(time.Second)
	signed, err := c.sign(secret, identity, expires)
	if err != nil {
		return err
	}
	if !c.JSON {
		_, err = fmt.Fprintln(streams.out, signed)
		return err
	}
	return printJSON(streams, struct {
		Token     string    `json:"token"`
		ExpiresAt time.Time `json:"expires_at"`
	}{signed, expires.UTC()})
}

func (c *tokenCommand) sign(secret []byte, identity protocol.Identity, expires time.Time) (string, error) {
	if !c.Backup {
		return token.Sign(secret, identity, expires)
	}
	if identity.Role != protocol.RoleMember || identity.Workspace != protocol.DefaultWorkspace {
		return "", errors.New("a backup is of every workspace: give --backup without --role or --workspace")
	}
	return token.SignBackup(secret, c.User, expires)
}

func (c *tokenCommand) printLink(streams console, secret []byte, identity protocol.Identity) error {
	server, err := c.serverURL(c.URL)
	if err != nil {
		return err
	}
	now := time.Now()
	link, err := signInLink(server, secret, identity, now, time.Duration(c.TTL))
	if err != nil {
		return err
	}
	if !c.JSON {
		_, err = fmt.Fprintln(streams.out, link)
		return err
	}
	return printJSON(streams, struct {
		Link      string    `json:"link"`
		ExpiresAt time.Time `json:"expires_at"`
	}{link, now.Add(protocol.SignInCodeLife).Truncate(time.Second).UTC()})
}

// signInLink has its code in the fragment, which a browser sends to no server.
func signInLink(server string, secret []byte, identity protocol.Identity, now time.Time, tokenLife time.Duration) (string, error) {
	page := "/"
	if identity.Role == protocol.RoleCompliance {
		page = "/admin/"
	}
	code, err := token.SignCode(secret, identity, now, tokenLife)
	return strings.TrimRight(server, "/") + page + "#/sign-in/" + code, err
}

func printJSON(streams console, v any) error {
	line, err := chat.FormatJSON(v)
	if err == nil {
		_, err = fmt.Fprintln(streams.out, line)
	}
	return err
}
