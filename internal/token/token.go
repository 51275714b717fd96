// Package token signs and checks the JWTs with which clients sign in.
//
// Invariant: the algorithm picks the source of the key. HS256 is checked only
// against the shared secret and the others only against the JWKS, so a public
// key can never serve as a secret.
package token

import (
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/protocol"
)

// MinSecretBytes is the shortest secret that gives HS256 its full strength.
const MinSecretBytes = 32

// Claims is what a valid token says.
type Claims struct {
	protocol.Bearer
	Expires time.Time
}

type payload struct {
	jwt.RegisteredClaims
	// Workspace tells absent from empty: a backend that failed to fill it in must
	// not send its user to the default workspace.
	Workspace *string       `json:"ws,omitempty"`
	Role      protocol.Role `json:"role,omitempty"`
}

func (p *payload) identity() protocol.Identity {
	id := protocol.Identity{Workspace: protocol.DefaultWorkspace, User: p.Subject, Role: p.Role}
	if p.Workspace != nil {
		id.Workspace = *p.Workspace
	}
	return id
}

// Sign returns an HS256 token for id, issued now. An empty workspace means the
// default one, and expires is rounded down to a whole second.
func Sign(secret []byte, id protocol.Identity, expires time.Time) (string, error) {
	if len(secret) == 0 {
		return "", errors.New("sign token: the secret is empty")
	}
	claims := payload{
		RegisteredClaims: jwt.RegisteredClaims{Subject: id.User, IssuedAt: jwt.NewNumericDate(time.Now()), ExpiresAt: jwt.NewNumericDate(expires)},
		Role:             id.Role,
	}
	if id.Workspace != "" {
		claims.Workspace = &id.Workspace
	}
	if err := claims.identity().Validate(); err != nil {
		return "", fmt.Errorf("sign token: %w", err)
	}
	signed, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(secret)
	if err != nil {
		return "", fmt.Errorf("sign token: %w", err)
	}
	return signed, nil
}
