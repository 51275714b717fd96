package token

import (
	"bytes"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// secretsMaxAge is how long a withdrawn secret still works.
const secretsMaxAge = time.Second

// ReadSecrets returns the current secret, and the previous one or nothing. It must read them in
// that order: a rotation writes them in the other, so no read misses the old secret.
type ReadSecrets func() (current, previous []byte, err error)

// Secrets are the HS256 secrets that a server accepts. They are read again when they are used,
// so that an idle server has no timer for them. A nil *Secrets accepts nothing.
type Secrets struct {
	read ReadSecrets // nil if they never change
	log  *slog.Logger
	held atomic.Pointer[heldSecrets] // replaced only with mu held

	mu      sync.Mutex
	failing bool // whether the last read failed
}

type heldSecrets struct {
	current, previous []byte
	// key is what the JWT library checks against.
	key    any
	readAt time.Time
}

func hold(current, previous []byte) *heldSecrets {
	h := &heldSecrets{current: current, previous: previous, key: current, readAt: time.Now()}
	if len(previous) > 0 {
		h.key = jwt.VerificationKeySet{Keys: []jwt.VerificationKey{current, previous}}
	}
	return h
}

// FixedSecret accepts one secret for good. It returns nil for an empty one.
func FixedSecret(secret []byte) *Secrets {
	if len(secret) == 0 {
		return nil
	}
	s := new(Secrets)
	s.held.Store(hold(bytes.Clone(secret), nil))
	return s
}

// FollowSecrets fails unless read gives good secrets now. While a later read fails, the last
// good ones serve.
func FollowSecrets(read ReadSecrets, log *slog.Logger) (*Secrets, error) {
	s := &Secrets{read: read, log: log}
	held, err := s.load()
	if err != nil {
		return nil, err
	}
	s.held.Store(held)
	return s, nil
}

func (s *Secrets) load() (*heldSecrets, error) {
	current, previous, err := s.read()
	const short = "the %s has %d bytes, few enough to guess from one token: use %d or more"
	switch {
	case err != nil:
		return nil, err
	case len(current) < MinSecretBytes:
		return nil, fmt.Errorf(short, "token secret", len(current), MinSecretBytes)
	case len(previous) > 0 && len(previous) < MinSecretBytes:
		return nil, fmt.Errorf(short, "previous token secret", len(previous), MinSecretBytes)
	}
	return hold(current, previous), nil
}

// Current returns the secret to sign with.
func (s *Secrets) Current() []byte { return s.at(time.Now()).current }

func (s *Secrets) at(now time.Time) *heldSecrets {
	held := s.held.Load()
	if s.read != nil && now.Sub(held.readAt) >= secretsMaxAge {
		return s.since(now.Add(-secretsMaxAge))
	}
	return held
}

// since returns secrets that were read after moment. Callers that wait together share a read.
func (s *Secrets) since(moment time.Time) *heldSecrets {
	if s.read == nil {
		return s.held.Load()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old, began := s.held.Load(), time.Now()
	if old.readAt.After(moment) {
		return old
	}
	held, err := s.load()
	switch {
	case err != nil:
		if held = hold(old.current, old.previous); !s.failing {
			s.log.Warn("keeping the token secrets as they were", "error", err)
		}
	case !held.equal(old):
		s.log.Info("loaded new token secrets", "with_previous", len(held.previous) > 0)
	}
	s.failing, held.readAt = err != nil, began
	s.held.Store(held)
	return held
}

func (h *heldSecrets) equal(other *heldSecrets) bool {
	return bytes.Equal(h.current, other.current) && bytes.Equal(h.previous, other.previous)
}

// find returns the accepted secret that signed something, or nil. It suits what is checked seldom.
func (s *Secrets) find(signedWith func(secret []byte) bool) []byte {
	if s == nil {
		return nil
	}
	held := s.since(time.Now())
	for _, secret := range [][]byte{held.current, held.previous} {
		if len(secret) > 0 && signedWith(secret) {
			return secret
		}
	}
	return nil
}
