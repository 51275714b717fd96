package dunlin

import (
	"context"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxLifetime stands in for any longer one, which might overflow a Duration.
	maxLifetime = 365 * 24 * time.Hour
	// minRefreshWait spares a token source whose tokens are about to expire.
	minRefreshWait = 100 * time.Millisecond
)

type refreshAnswer struct {
	lifetime time.Duration
	refusal  *protocol.Error
}

func lifetimeOf(expiresInMS int64) time.Duration {
	return time.Duration(min(expiresInMS, maxLifetime.Milliseconds())) * time.Millisecond
}

// keepTokenFresh replaces the token each time two thirds of the time left to it
// have passed, so a failure is retried ever sooner. If none succeeds, the server
// closes the session and the next one starts with a new token.
func (s *session) keepTokenFresh(ctx context.Context) error {
	expiry := time.Now().Add(s.lifetime)
	for sleep(ctx, max(time.Until(expiry)/3*2, minRefreshWait), nil) {
		if lifetime, ok := s.refreshToken(ctx); ok {
			expiry = time.Now().Add(lifetime)
		}
	}
	return ctx.Err()
}

// refreshToken returns the new token's lifetime, if the server took one.
func (s *session) refreshToken(ctx context.Context) (time.Duration, bool) {
	c := s.conn
	c.client.tokens.discard(s.token)
	token, err := c.client.tokens.get(ctx)
	if err != nil || token == s.token {
		return 0, false
	}

	c.mu.Lock()
	s.refresh = &protocol.RefreshFrame{Header: c.ids.header(protocol.TypeRefresh), Token: token}
	s.refresh.Background = true
	s.refreshID = *s.refresh.ID
	c.mu.Unlock()
	c.work.ring()

	select {
	case <-ctx.Done():
		return 0, false
	case answer := <-s.refreshed:
		if answer.refusal != nil {
			c.client.tokens.discard(token)
			return 0, false
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		s.token = token
		return answer.lifetime, true
	}
}
