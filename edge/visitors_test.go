package edge

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

// slowly earns nothing back within a test, and allows one at once.
const slowly = 1e-6

func TestInvalidTokensAreLimitedAndValidOnesAreNot(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		f.cfg.PerAddress.FailedTokens = slowly
		f.start()
		for _, want := range []protocol.Code{protocol.CodeInvalidToken, protocol.CodeRateLimited} {
			c := f.dial()
			c.send(hello("forged"))
			c.wantClose(want)
		}
		if got := f.call(http.MethodGet, "/v1/channels", ""); got.status != http.StatusTooManyRequests || got.header.Get("Retry-After") == "" {
			t.Errorf("with no token: %d %v", got.status, got.header)
		}
		if got := f.call(http.MethodGet, "/v1/channels", "", "Authorization", "Bearer "+tokenFor(t, "alice")); got.status != http.StatusOK {
			t.Errorf("with a valid token: %d", got.status)
		}
		f.signIn("alice").wantWorking()
	})
}

func TestRequestsWithoutATokenAreLimitedByTheTrueAddress(t *testing.T) {
	t.Parallel()
	for proxy, wantOther := range map[string]int{"127.0.0.1": http.StatusOK, "10.0.0.0/8": http.StatusTooManyRequests} {
		f := newFixture(t, plainWS)
		f.cfg.PerAddress.Requests, f.cfg.TrustedProxies = slowly, []string{proxy}
		f.start()
		for _, step := range []struct {
			path, from string
			want       int
		}{
			{protocol.OpenAPIPath, "192.0.2.1", http.StatusOK},
			{protocol.OpenAPIPath, "198.51.100.7, 192.0.2.1", http.StatusTooManyRequests},
			{protocol.FileLinksPath + "x", "192.0.2.1", http.StatusTooManyRequests},
			{protocol.SignInPath, "192.0.2.1", http.StatusTooManyRequests},
			{"/nothing", "192.0.2.1", http.StatusTooManyRequests},
			{protocol.ReadyPath, "192.0.2.1", http.StatusOK},
			{protocol.OpenAPIPath, "192.0.2.2", wantOther},
		} {
			if got := f.call(http.MethodGet, step.path, "", "X-Forwarded-For", step.from); got.status != step.want {
				t.Errorf("trusting %s, %s from %s = %d, want %d", proxy, step.path, step.from, got.status, step.want)
			}
		}
	}
}

func TestAnAddressOverItsLimitCanStillFindThisEdge(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainWS)
	f.cfg.PerAddress.Requests = slowly
	f.cfg.Peers = func() []protocol.Edge { return []protocol.Edge{{Name: "other"}} }
	f.start()
	for _, want := range []int{2, 1} {
		if got := decode[protocol.EdgeList](t, string(f.call(http.MethodGet, protocol.EdgesPath, "").body)); len(got.Edges) != want {
			t.Errorf("got %+v, want %d edges", got, want)
		}
	}
	f.signIn("alice").wantWorking()
}

func TestWebTransportIsNeverTakenToBeProxied(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pinnedWT)
	f.cfg.TrustedProxies = []string{"127.0.0.1"}
	c, err := f.start().tryDial(http.Header{"X-Forwarded-For": {"192.0.2.1"}})
	check(t, err)
	c.hello(sign(t, protocol.Identity{User: "root", Role: protocol.RoleAdmin}, patience))
	if got := f.core.sessionOf("root").Address; !strings.HasPrefix(got, "127.0.0.1:") {
		t.Errorf("the session is from %s", got)
	}
}

func TestConnectionsThatDoNotSignInGiveWayToThoseThatDo(t *testing.T) {
	over(t, everyVariant, func(t *testing.T, f *fixture) {
		const most = 3
		f.cfg.PerAddress.Connections, f.cfg.HelloTimeout = most, 2*patience
		// Each dial first lists the edges, on a kept connection that would otherwise be cut off in its turn.
		f.start().call(http.MethodGet, "/v1/channels", "", "Authorization", "Bearer "+tokenFor(t, "alice"))
		alice := f.signIn("alice")
		silent, upgraded := f.dialTCP(), f.dial()
		// A WebSocket can be counted a moment after its handshake, so more than enough follow.
		for range 3 * most {
			f.signIn("bob")
			f.dial()
		}
		if _, err := io.Copy(io.Discard, silent); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("a silent connection was kept")
		}
		if line, err := upgraded.lines.ReadString('\n'); err == nil || strings.Contains(err.Error(), "deadline") {
			t.Errorf("a connection that said no hello read %q, %v", line, err)
		}
		alice.wantWorking()
	})
}

func TestClientsOfAnUnlistedProxyShareNoRate(t *testing.T) {
	t.Parallel()
	for _, tt := range []struct {
		name                string
		listed              []string
		wantPage, wantToken int
	}{
		{"unlisted", nil, http.StatusOK, http.StatusUnauthorized},
		{"listed", []string{"127.0.0.1"}, http.StatusTooManyRequests, http.StatusTooManyRequests},
	} {
		f := newFixture(t, plainWS)
		f.cfg.BehindProxy, f.cfg.TrustedProxies, f.cfg.PerAddress = true, tt.listed, AddressLimits{Requests: slowly, FailedTokens: slowly}
		f.start()
		for path, want := range map[string]int{protocol.OpenAPIPath: tt.wantPage, "/v1/channels": tt.wantToken} {
			f.call(http.MethodGet, path, "", "X-Forwarded-For", "192.0.2.1")
			if got := f.call(http.MethodGet, path, "", "X-Forwarded-For", "192.0.2.1"); got.status != want {
				t.Errorf("%s: a second %s = %d, want %d", tt.name, path, got.status, want)
			}
		}
	}
}
