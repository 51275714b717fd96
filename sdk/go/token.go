package dunlin

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/protocol"
)

// TokenSource gets a new token, usually from the app's own backend. A client
// keeps the token, and asks again only when that one has expired, soon will, or is
// revoked. It never makes two calls at once.
type TokenSource func(ctx context.Context) (string, error)

// tokenCache holds the token that a client and its connections share.
type tokenCache struct {
	source   TokenSource   // nil for a fixed token
	fetching chan struct{} // capacity 1: held while source runs
	current  atomic.Pointer[string]
}

func newTokenCache(fixed string, source TokenSource) *tokenCache {
	cache := &tokenCache{source: source, fetching: make(chan struct{}, 1)}
	if source == nil {
		cache.current.Store(&fixed)
	}
	return cache
}

func (t *tokenCache) renewable() bool { return t.source != nil }

func wantsNewToken(refusal *protocol.Error) bool {
	return refusal.Code == protocol.CodeTokenExpired || refusal.Code == protocol.CodeTokenRevoked
}

func (t *tokenCache) get(ctx context.Context) (string, error) {
	if token := t.current.Load(); token != nil {
		return *token, nil
	}
	select {
	case t.fetching <- struct{}{}:
		defer func() { <-t.fetching }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if token := t.current.Load(); token != nil {
		return *token, nil
	}
	token, err := t.source(ctx)
	if err != nil {
		return "", fmt.Errorf("get a token: %w", err)
	}
	t.current.Store(&token)
	return token, nil
}

// discard makes the next get ask the source, unless stale was already replaced.
func (t *tokenCache) discard(stale string) {
	if token := t.current.Load(); t.renewable() && token != nil && *token == stale {
		t.current.CompareAndSwap(token, nil)
	}
}
