package admission

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

var defaults = Limits{Connections: protocol.DefaultAddressConnections, Requests: protocol.DefaultAddressRate, FailedTokens: protocol.FailedTokenRate}

func refusing(code protocol.Code) func() error {
	return func() error { return protocol.Errorf(code, "no") }
}

func valid() error { return nil }

// passes counts the tries before the first rate_limited.
func passes(try func() error) (count int) {
	for count < 100_000 && !protocol.HasCode(try(), protocol.CodeRateLimited) {
		count++
	}
	return count
}

func TestRequestsAreCountedByNetwork(t *testing.T) {
	for _, tt := range []struct {
		first, second string
		shared        bool
	}{
		{"192.0.2.1:1", "192.0.2.1:2", true},
		{"192.0.2.1:1", "[::ffff:192.0.2.1]:2", true},
		{"192.0.2.1:1", "192.0.2.1", true},
		{"192.0.2.1:1", "192.0.2.2:1", false},
		{"[2001:db8:0:100::1]:1", "[2001:db8:0:1ff:9::2%eth0]:1", true},
		{"[2001:db8:0:100::1]:1", "[2001:db8:0:200::1]:1", false},
	} {
		synctest.Test(t, func(t *testing.T) {
			g := NewGate(Limits{Requests: 2})
			if got := passes(func() error { return g.AllowRequest(tt.first) }); got != 60 {
				t.Errorf("%d requests passed at once, want 30 seconds' worth", got)
			}
			if err := g.AllowRequest(tt.second); (err != nil) != tt.shared {
				t.Errorf("%s after %s: %v", tt.second, tt.first, err)
			}
			time.Sleep(time.Second)
			if got := passes(func() error { return g.AllowRequest(tt.first) }); got != 2 {
				t.Errorf("%d requests passed a second later", got)
			}
		})
	}
}

func TestOnlyInvalidTokensAreCountedAndRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(defaults)
		try := func(check func() error) func() error {
			return func() error { return g.CheckToken("192.0.2.1:1", check) }
		}
		if got := passes(try(refusing(protocol.CodeInvalidToken))); got != 500 {
			t.Errorf("%d invalid tokens passed at once", got)
		}
		if err := try(valid)(); err != nil {
			t.Errorf("a valid token from the same address: %v", err)
		}
		if err := try(refusing(protocol.CodeTokenExpired))(); !protocol.HasCode(err, protocol.CodeTokenExpired) {
			t.Errorf("an expired token from the same address: %v", err)
		}
		_ = try(func() error {
			if g.allowanceOf(networkOf("192.0.2.1")).turn.TryLock() {
				t.Error("another check could run beside this one")
			}
			return nil
		})()
	})
}

func TestACrowdBehindOneAddressSignsIn(t *testing.T) {
	g, visits := NewGate(defaults), make([]*Visit, 10_000)
	for i := range visits {
		if err := g.AllowRequest("192.0.2.1:1"); err != nil {
			t.Fatal(err)
		}
		visits[i] = g.Enter("192.0.2.1:1", func() { t.Fatalf("connection %d was evicted", i) })
	}
	for _, v := range visits {
		if err := v.SignIn(valid); err != nil {
			t.Fatal(err)
		}
	}
	if len(g.waiting) != 0 || g.everyone.Len() != 0 {
		t.Errorf("%d connections are still counted", g.everyone.Len())
	}
}

func TestTheLongestWaitingIsEvicted(t *testing.T) {
	g := NewGate(Limits{Connections: 2})
	var evicted []string
	enter := func(address string) *Visit { return g.Enter(address, func() { evicted = append(evicted, address) }) }
	enter("192.0.2.9:1")
	enter("192.0.2.1:1").Leave()
	second := enter("192.0.2.1:2")
	enter("192.0.2.1:3")
	enter("192.0.2.1:4")
	second.Leave() // as its connection ends
	for i := range 6 {
		enter(fmt.Sprintf("198.51.100.%d:1", i))
	}
	if want := []string{"192.0.2.1:2", "192.0.2.9:1"}; !slices.Equal(evicted, want) {
		t.Errorf("evicted %v, want %v", evicted, want)
	}
}

func TestManyAddressesTakeBoundedMemory(t *testing.T) {
	g := NewGate(Limits{Connections: 10, Requests: 1})
	for i := range maxRemembered + 100 {
		address := netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}).String() + ":1"
		_ = g.AllowRequest(address)
		g.Enter(address, func() {})
	}
	if g.allowances.Len() != maxRemembered || len(g.waiting) != 10*crowds {
		t.Errorf("%d allowances and %d waiting addresses are held", g.allowances.Len(), len(g.waiting))
	}
}

func listed(t testing.TB) Proxies {
	proxies, err := ParseProxies([]string{"10.0.0.0/8", " fd00::1"})
	if err != nil {
		t.Fatal(err)
	}
	return proxies
}

func TestClientBehindProxies(t *testing.T) {
	for _, tt := range []struct{ name, peer, lines, want string }{
		{"an unlisted peer is not believed", "192.0.2.1:5", "198.51.100.1", "192.0.2.1:5"},
		{"a listed one is", "10.0.0.1:5", "198.51.100.1", "198.51.100.1"},
		{"what the client wrote is passed over", "10.0.0.1:5", "10.0.0.7, 203.0.113.1, 198.51.100.1", "198.51.100.1"},
		{"so is a line of its own", "10.0.0.1:5", "203.0.113.1\n198.51.100.1", "198.51.100.1"},
		{"a chain of listed proxies is followed", "[fd00::1]:5", "203.0.113.1,198.51.100.1:77 , 10.0.0.2", "198.51.100.1"},
		{"IPv6 may have a port", "[::ffff:10.0.0.1]:5", "[2001:DB8::1]:77", "2001:db8::1"},
		{"a client may be in the proxies' network", "10.0.0.1:5", "10.0.0.2", "10.0.0.2"},
		{"nothing is read past what is not an address", "10.0.0.1:5", "203.0.113.1, unknown", "10.0.0.1:5"},
		{"a proxy's own request", "10.0.0.1:5", "", "10.0.0.1:5"},
	} {
		header := http.Header{forwardedHeader: strings.Split(tt.lines, "\n"), "Forwarded": {"for=203.0.113.9"}, "X-Real-Ip": {"203.0.113.9"}}
		if got := listed(t).Client(tt.peer, header); got != tt.want {
			t.Errorf("%s: got %s, want %s", tt.name, got, tt.want)
		}
	}
	for _, bad := range []string{"", "proxy.example.com", "10.0.0.0/33", "10.0.0.1:80", "0.0.0.0/0", "::/0", "::ffff:10.0.0.0/104"} {
		if _, err := ParseProxies([]string{bad}); err == nil {
			t.Errorf("%q was trusted", bad)
		}
	}
}

func FuzzForwardedFor(f *testing.F) {
	f.Add("203.0.113.1, 10.0.0.3")
	f.Add(`,"[fe80::1%<b>]:1`)
	proxies := listed(f)
	f.Fuzz(func(t *testing.T, claim string) {
		if got := proxies.Client("10.0.0.1:5", http.Header{forwardedHeader: {claim + ", 198.51.100.1"}}); got != "198.51.100.1" {
			t.Errorf("a client that claimed %q became %s", claim, got)
		}
		got := proxies.Client("10.0.0.1:5", http.Header{forwardedHeader: {claim}})
		if got != "10.0.0.1:5" && got != parseAddress(got).String() {
			t.Errorf("%q gave %q, which is not a bare address", claim, got)
		}
	})
}
