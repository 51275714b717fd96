package token

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	codeVersion  = 1
	codeMACBytes = 16
)

var codeEncoding = base64.RawURLEncoding.Strict()

// codeHead starts a code. The workspace, user and role follow, one a line, and then the
// MAC. It is not a JWT, so that it fits a line of a terminal and can never pass for a token.
type codeHead struct {
	Version uint8
	Nonce   [8]byte
	// IssuedAt is in Unix seconds, and TokenLife in seconds.
	IssuedAt  int64
	TokenLife uint32
}

// Code is what a valid sign-in code says. Whoever accepts one must see that its ID is
// accepted only once.
type Code struct {
	protocol.Bearer
	ID string
	// Token is what it is traded for.
	Token string
}

func codeMAC(secret, content []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte("sign-in code\x00")) // which no JWT starts with
	mac.Write(content)
	return mac.Sum(nil)[:codeMACBytes]
}

// SignCode returns a code that can be traded for a token of id's that lasts tokenLife.
func SignCode(secret []byte, id protocol.Identity, now time.Time, tokenLife time.Duration) (string, error) {
	if len(secret) == 0 {
		return "", errors.New("sign code: the secret is empty")
	}
	if err := id.Validate(); err != nil {
		return "", fmt.Errorf("sign code: %w", err)
	}
	head := codeHead{Version: codeVersion, IssuedAt: now.Unix(), TokenLife: uint32(min(tokenLife/time.Second, 1<<32-1))}
	_, _ = rand.Read(head.Nonce[:]) // it never fails
	content, err := binary.Append(nil, binary.BigEndian, head)
	content = fmt.Appendf(content, "%s\n%s\n%s", id.Workspace, id.User, id.Role)
	return codeEncoding.EncodeToString(append(content, codeMAC(secret, content)...)), err
}

// OpenCode checks a code. Its error is a *protocol.Error that never holds the code.
//
// The token is signed with the secret that signed the code. Every edge has that one, while
// during a rotation only some may have the current one.
func OpenCode(secrets *Secrets, code string, now time.Time) (Code, error) {
	if secrets == nil {
		return Code{}, invalid("sign-in links are not accepted, as the server has no secret")
	}
	signed, err := codeEncoding.DecodeString(code)
	content := signed[:max(len(signed)-codeMACBytes, 0)]
	secret := secrets.find(func(secret []byte) bool { return hmac.Equal(signed[len(content):], codeMAC(secret, content)) })
	if err != nil || secret == nil {
		return Code{}, invalid("the sign-in link is incomplete, or is another server's")
	}
	var head codeHead
	n, err := binary.Decode(content, binary.BigEndian, &head)
	names := strings.Split(string(content[n:]), "\n")
	if err != nil || head.Version != codeVersion || len(names) != 3 {
		return Code{}, invalid("the sign-in link was made by a newer version")
	}
	switch age := now.Sub(time.Unix(head.IssuedAt, 0)); {
	case age > protocol.SignInCodeLife:
		return Code{}, protocol.Errorf(protocol.CodeTokenExpired, "the sign-in link has expired")
	case age < -notBeforeLeeway:
		return Code{}, invalid("the sign-in link was made by a clock that is ahead of the server's")
	}
	id := protocol.Identity{Workspace: names[0], User: names[1], Role: protocol.Role(names[2])}
	token, err := Sign(secret, id, now.Add(time.Duration(head.TokenLife)*time.Second))
	return Code{protocol.Bearer{Identity: id, IssuedAt: head.IssuedAt}, codeEncoding.EncodeToString(head.Nonce[:]), token}, err
}
