package edge

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// patience bounds every wait, so that a failing test ends. No test asserts a time.
const patience = 20 * time.Second

var secret = []byte(strings.Repeat("s", token.MinSecretBytes))

func tokenFor(t testing.TB, user string) string {
	t.Helper()
	return sign(t, protocol.Identity{User: user}, time.Hour)
}

func sign(t testing.TB, id protocol.Identity, ttl time.Duration) string {
	t.Helper()
	signed, err := token.Sign(secret, id, time.Now().Add(ttl))
	check(t, err)
	return signed
}

// briefTokens also takes tokens such as "alice for 200ms", since a JWT's expiry is
// in whole seconds.
type briefTokens struct{ Verifier }

func (v briefTokens) Verify(ctx context.Context, raw string) (token.Claims, error) {
	user, lifetime, brief := strings.Cut(raw, " for ")
	if !brief {
		return v.Verifier.Verify(ctx, raw)
	}
	ttl, err := time.ParseDuration(lifetime)
	return token.Claims{Bearer: protocol.Bearer{Identity: protocol.Identity{Workspace: protocol.DefaultWorkspace, User: user}}, Expires: time.Now().Add(ttl)}, err
}

type verifierFunc func(ctx context.Context, raw string) (token.Claims, error)

func (f verifierFunc) Verify(ctx context.Context, raw string) (token.Claims, error) {
	return f(ctx, raw)
}

// fakeCore echoes every frame to its sender, and checks that the edge keeps the
// link's rules.
type fakeCore struct {
	t        testing.TB
	edge     relay.Edge
	onOpen   func(ctx context.Context, s relay.Session) error
	onREST   http.HandlerFunc
	notReady atomic.Pointer[error]

	mu   sync.Mutex
	seen map[relay.SessionID]bool
	open map[relay.SessionID]relay.Session
}

func (c *fakeCore) Connect(edge relay.Host) relay.Link {
	c.edge = edge
	return c
}

func (c *fakeCore) Open(ctx context.Context, s relay.Session) (string, error) {
	if c.onOpen != nil {
		if err := c.onOpen(ctx, s); err != nil {
			return "", err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen[s.ID] {
		c.t.Errorf("session id %x was reused", s.ID)
	}
	c.seen[s.ID], c.open[s.ID] = true, s
	return "epoch1", nil
}

func (c *fakeCore) Renew(context.Context, protocol.Bearer) error { return nil }

func (c *fakeCore) Frame(id relay.SessionID, frame []byte) {
	c.mu.Lock()
	_, open := c.open[id]
	c.mu.Unlock()
	if !open || bytes.Contains(frame, []byte{'\n'}) {
		c.t.Errorf("Frame(%x, %.40q): open = %v", id, frame, open)
	}
	c.deliver(string(frame), id)
}

func (c *fakeCore) Close(id relay.SessionID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, open := c.open[id]; !open {
		c.t.Errorf("Close(%x) of a session that is not open", id)
	}
	delete(c.open, id)
}

// restCall is the fake core's answer to any REST call.
type restCall struct {
	Method, Path, Body string
	Caller             protocol.Identity
}

func (c *fakeCore) ServeREST(w http.ResponseWriter, r *http.Request, caller protocol.Bearer) {
	if c.onREST != nil {
		c.onREST(w, r)
	}
	body, _ := io.ReadAll(r.Body)
	protocol.WriteJSON(w, http.StatusOK, restCall{r.Method, r.URL.Path, string(body), caller.Identity})
}

func (c *fakeCore) Ready() error {
	if err := c.notReady.Load(); err != nil {
		return *err
	}
	return nil
}

func (c *fakeCore) deliver(frame string, to ...relay.SessionID) {
	c.edge.Deliver(deliveryOf(frame+"\n", to...))
}

func deliveryOf(frames string, to ...relay.SessionID) []relay.Delivery {
	return []relay.Delivery{{Sessions: to, Frames: []byte(frames)}}
}

func (c *fakeCore) sessionOf(user string) relay.Session {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.open {
		if s.User == user {
			return s
		}
	}
	c.t.Fatalf("%s has no open session", user)
	return relay.Session{}
}

func (c *fakeCore) openCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.open)
}

func (c *fakeCore) awaitNoSessions() {
	c.t.Helper()
	await(c.t, "the core to be told of every close", func() bool { return c.openCount() == 0 })
}

func await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	for giveUp := time.After(patience); !condition(); {
		select {
		case <-tick.C:
		case <-giveUp:
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
