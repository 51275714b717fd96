package token

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// fetchTimeout is the longest that a token's check waits for the JWKS host.
	fetchTimeout = 3 * time.Second
	// fetchSpacing is the least time between fetches, whatever clients send.
	fetchSpacing = 5 * time.Second
	// keysMaxAge is how long a withdrawn key still works, if the host answers.
	keysMaxAge = 5 * time.Minute
	// maxJWKSBytes bounds the host's answer.
	maxJWKSBytes = 1 << 20
)

// keySet caches a JWKS. The caller that finds it stale or lacking a key does the
// fetch; keys are kept for as long as the host stays unreachable.
type keySet struct {
	url *url.URL
	log *slog.Logger
	now func() time.Time

	mu        sync.Mutex      // guards the fields below
	keys      keyfunc.Keyfunc // nil until a fetch succeeds
	fetchedAt time.Time
	failing   bool          // whether the last fetch failed
	nextFetch time.Time     // no fetch starts before this
	fetching  chan struct{} // closed when the fetch in flight ends; nil if none is
}

func newKeySet(ctx context.Context, address string, log *slog.Logger) (*keySet, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "https" && parsed.Scheme != "http") {
		return nil, errors.New("the JWKS URL must start with https:// or http:// and name a host")
	}
	s := &keySet{url: parsed, log: log, now: time.Now}
	s.update(ctx)
	return s, nil
}

// find returns the key, or the keys, that may have signed t.
func (s *keySet) find(ctx context.Context, t *jwt.Token) (any, error) {
	s.mu.Lock()
	key := s.lookup(t)
	if key != nil && (s.fetching != nil || s.now().Sub(s.fetchedAt) < keysMaxAge) {
		s.mu.Unlock()
		return key, nil
	}
	s.mu.Unlock()

	s.refresh(ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	if key := s.lookup(t); key != nil {
		return key, nil
	}
	if s.failing || s.fetching != nil {
		return nil, protocol.Errorf(protocol.CodeUnavailable, "the keys that check this token could not be fetched from the JWKS URL")
	}
	return nil, invalid("the JWKS has no signing key for the token's kid and algorithm")
}

// lookup returns nil if no cached key suits t. The caller holds mu.
func (s *keySet) lookup(t *jwt.Token) any {
	if s.keys == nil {
		return nil
	}
	key, err := s.keys.Keyfunc(t)
	if candidates, ok := key.(jwt.VerificationKeySet); err != nil || (ok && len(candidates.Keys) == 0) {
		return nil
	}
	return key
}

// refresh waits for the fetch in flight, or else makes one if it is not too soon.
func (s *keySet) refresh(ctx context.Context) {
	s.mu.Lock()
	if inFlight := s.fetching; inFlight != nil {
		s.mu.Unlock()
		select {
		case <-inFlight:
		case <-ctx.Done():
		}
		return
	}
	if s.now().Before(s.nextFetch) {
		s.mu.Unlock()
		return
	}
	s.fetching = make(chan struct{})
	s.mu.Unlock()

	// Others wait for this fetch, so its caller hanging up must not end it.
	s.update(context.WithoutCancel(ctx))

	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.fetching)
	s.fetching, s.nextFetch = nil, s.now().Add(fetchSpacing)
}

func (s *keySet) update(ctx context.Context) {
	keys, err := s.fetch(ctx)
	if err != nil {
		s.log.Warn("cannot fetch the JWKS", "url", s.url.Redacted(), "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failing = err != nil; !s.failing {
		s.keys, s.fetchedAt = keys, s.now()
	}
}

func (s *keySet) fetch(ctx context.Context) (keyfunc.Keyfunc, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Close = true // fetches are too rare to keep a connection for
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the host answered with status %d", response.StatusCode)
	}
	return parseKeys(ctx, io.LimitReader(response.Body, maxJWKSBytes))
}

// parseKeys passes over keys that it cannot use, as RFC 7517 section 5 asks.
func parseKeys(ctx context.Context, body io.Reader) (keyfunc.Keyfunc, error) {
	var document jwkset.JWKSMarshal
	if err := json.NewDecoder(body).Decode(&document); err != nil {
		return nil, fmt.Errorf("decode the answer: %w", err)
	}
	if document.Keys == nil {
		return nil, errors.New(`the answer has no "keys" member`)
	}
	storage := jwkset.NewMemoryStorage()
	for _, entry := range document.Keys {
		key, err := jwkset.NewJWKFromMarshal(entry, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{})
		if err != nil {
			continue
		}
		if err := storage.KeyWrite(ctx, key); err != nil {
			return nil, fmt.Errorf("keep a key: %w", err)
		}
	}
	return keyfunc.New(keyfunc.Options{Storage: storage, UseWhitelist: []jwkset.USE{jwkset.UseSig, ""}})
}
