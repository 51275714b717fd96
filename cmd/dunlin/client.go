package main

import (
	"context"
	"errors"
	"fmt"
	"os/user"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	localTokenLifetime = time.Hour
	// commandTimeout bounds one step of a command that is not interactive.
	commandTimeout = 30 * time.Second
)

// clientFlags say which server a command talks to, and as whom.
type clientFlags struct {
	User string `short:"u" help:"Act as this member, without --token. By default: your login name, as an admin."`
	connectionFlags
}

// connectionFlags serve alone in a command that never acts as a member, where --user
// may mean whom it is about.
type connectionFlags struct {
	URL   string `help:"The server. By default, the one that uses the data folder."`
	Token string `secret:"" help:"A token. By default one is signed with the data folder's secret."`
	JSON  bool   `env:"-" help:"Print JSON."`
	signerFlags
}

func (f clientFlags) client() (*dunlin.Client, error) {
	if f.User == "" {
		return f.clientAs(protocol.RoleAdmin)
	}
	if f.Token != "" {
		return nil, errors.New("a token already says who the user is: give --user or --token (DUNLIN_TOKEN), not both")
	}
	return f.connect(f.User, protocol.RoleMember)
}

// clientAs uses --token, or else signs one for the login name with this role.
func (f connectionFlags) clientAs(role protocol.Role) (*dunlin.Client, error) {
	return f.connect(loginName(), role)
}

func (f connectionFlags) connect(user string, role protocol.Role) (*dunlin.Client, error) {
	url, err := f.serverURL(f.URL)
	if err != nil {
		return nil, err
	}
	config := dunlin.Config{URL: url, Token: f.Token}
	if f.Token != "" {
		return dunlin.New(config)
	}
	secret, err := f.secret()
	if err != nil {
		return nil, fmt.Errorf("no --token was given, and %w", err)
	}
	identity := protocol.Identity{Workspace: f.Workspace, User: user, Role: role}
	config.TokenSource = func(context.Context) (string, error) {
		return token.Sign(secret, identity, time.Now().Add(localTokenLifetime))
	}
	return dunlin.New(config)
}

func loginName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "admin"
}

// findChannel returns the id of the channel that a person means: "@user" for a DM,
// which is opened if open is set, or else a channel's id or the name of one of theirs.
// One who only reads may also name a public channel that they are not in.
func findChannel(ctx context.Context, client *dunlin.Client, typed string, open bool) (string, error) {
	peer, isDM := strings.CutPrefix(typed, "@")
	if isDM && open {
		dm, err := client.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{peer}})
		return dm.ID, err
	}
	name := strings.TrimPrefix(typed, "#")
	if protocol.CheckChannelID("id", name) == nil {
		if _, err := client.Channel(ctx, name); !protocol.HasCode(err, protocol.CodeNotAMember) {
			return name, err
		}
	}
	var ids []string
	for channel, err := range client.Channels(ctx) {
		// A pair has one DM, but a region that did not answer could hold a namesake.
		if _, partial := errors.AsType[*dunlin.MissingRegionsError](err); partial && isDM && len(ids) == 1 {
			break
		}
		if err != nil {
			return "", err
		}
		if (isDM && channel.PeerID == peer) || (!isDM && channel.Name != "" && strings.EqualFold(channel.Name, name)) {
			ids = append(ids, channel.ID)
		}
	}
	if len(ids) == 0 && !isDM && !open {
		var err error
		if ids, err = publicChannelsNamed(ctx, client, name); err != nil {
			return "", err
		}
	}
	switch len(ids) {
	case 0:
		return "", fmt.Errorf("%q is not a channel that you are in", typed)
	case 1:
		return ids[0], nil
	default:
		return "", fmt.Errorf("%d channels are named %q; give one of their ids: %s", len(ids), name, strings.Join(ids, ", "))
	}
}

func publicChannelsNamed(ctx context.Context, client *dunlin.Client, name string) (ids []string, _ error) {
	for channel, err := range client.PublicChannels(ctx, name) {
		if protocol.HasCode(err, protocol.CodeForbidden) {
			break
		} else if err != nil {
			return nil, err
		}
		if strings.EqualFold(channel.Name, name) {
			ids = append(ids, channel.ID)
		}
	}
	return ids, nil
}
