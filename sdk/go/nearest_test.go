package dunlin

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// pop is an edge of an internet.
type pop struct {
	roundTrip time.Duration
	// open says that the client has a connection, and so pays for no handshake.
	open                     bool
	dead, paused, notReady   bool
	unlisted, plain, aliased bool
	// work is how long a call to the API takes.
	work   time.Duration
	probes int
}

// internet answers requests in memory, by host, on the clock of a synctest bubble.
type internet struct {
	mu   sync.Mutex
	pops map[string]*pop
}

func (n *internet) change(host string, change func(*pop)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change(n.pops[host])
}

func (n *internet) RoundTrip(r *http.Request) (*http.Response, error) {
	var at pop
	n.change(r.URL.Host, func(p *pop) {
		at, p.open = *p, true
		if r.URL.Path == protocol.ReadyPath {
			p.probes++
		}
	})
	delay, answer := at.roundTrip, httptest.NewRecorder()
	switch {
	case at.dead:
		return nil, &net.OpError{Op: "dial", Err: errors.New("refused")}
	case at.paused:
		delay = time.Hour
	case !at.open:
		delay *= 3
	}
	switch {
	case r.URL.Path == protocol.EdgesPath:
		protocol.WriteJSON(answer, http.StatusOK, protocol.EdgeList{Edges: n.list(r.URL.Host)})
	case at.notReady:
		protocol.WriteError(answer, protocol.Errorf(protocol.CodeUnavailable, "no core"))
	default:
		if r.URL.Path != protocol.ReadyPath {
			delay += at.work
		}
		protocol.WriteJSON(answer, http.StatusOK, protocol.Channel{Name: r.URL.Host})
	}
	if !sleep(r.Context(), delay, nil) {
		return nil, r.Context().Err()
	}
	return answer.Result(), nil
}

func (n *internet) list(asked string) (edges []protocol.Edge) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for name, p := range n.pops {
		secure, host := "s", name
		if p.plain {
			secure = ""
		}
		if p.aliased {
			host = "alias"
		}
		edge := protocol.Edge{Name: name, URL: "http" + secure + "://" + host, WebSocketURL: "ws" + secure + "://" + host}
		if !p.unlisted && name == asked {
			edges = append([]protocol.Edge{edge}, edges...)
		} else if !p.unlisted {
			edges = append(edges, edge)
		}
	}
	return edges
}

func (n *internet) client(t *testing.T, stay bool) *Client {
	client, err := New(Config{URL: "https://home", StayOnURL: stay, HTTPClient: &http.Client{Transport: n}})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestChoosingAnEdge(t *testing.T) {
	const ms = time.Millisecond
	for _, tt := range []struct {
		name        string
		home, other pop
		stay        bool
		failed      string
		want        string // empty for an error
	}{
		{name: "home, when it is delayed by 100 ms, loses", home: pop{roundTrip: 101 * ms}, other: pop{roundTrip: ms}, want: "other"},
		{name: "another that is delayed loses", home: pop{roundTrip: 30 * ms}, other: pop{roundTrip: 130 * ms}, want: "home"},
		{name: "an open connection is no advantage", home: pop{roundTrip: 150 * ms}, other: pop{roundTrip: 100 * ms}, want: "other"},
		{name: "home wins among equals", home: pop{roundTrip: 35 * ms}, other: pop{roundTrip: 30 * ms}, want: "home"},
		{name: "even under another URL", home: pop{roundTrip: 35 * ms, aliased: true}, other: pop{roundTrip: 30 * ms}, want: "home"},
		{name: "one that is not ready loses", home: pop{notReady: true}, other: pop{roundTrip: 300 * ms}, want: "other"},
		{name: "but beats one that is dead", home: pop{notReady: true}, other: pop{dead: true}, want: "home"},
		{name: "one that is paused loses", home: pop{roundTrip: 50 * ms}, other: pop{paused: true}, want: "home"},
		{name: "one that has just failed loses", other: pop{roundTrip: 100 * ms}, failed: "wss://home", want: "other"},
		{name: "one without TLS is never used", home: pop{roundTrip: 200 * ms}, other: pop{plain: true}, want: "home"},
		{name: "not even if it is the only one", home: pop{unlisted: true}, other: pop{plain: true}},
		{name: "StayOnURL ignores distance", home: pop{roundTrip: 200 * ms}, stay: true, want: "home"},
		{name: "StayOnURL waits out a drain", home: pop{unlisted: true, notReady: true}, stay: true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := &internet{pops: map[string]*pop{"home": &tt.home, "other": &tt.other}}
				got, err := n.client(t, tt.stay).chooseEdge(t.Context(), map[string]int{tt.failed: 1})
				if got.Name != tt.want || (err != nil) != (tt.want == "") {
					t.Errorf("chose %q, %v; want %q", got.Name, err, tt.want)
				}
			})
		})
	}
}

func TestProbesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &internet{pops: map[string]*pop{"home": {roundTrip: time.Second}}}
		for i := range 100 {
			n.pops[fmt.Sprint("edge", i)] = &pop{roundTrip: 20 * time.Millisecond}
		}
		got, err := n.client(t, false).chooseEdge(t.Context(), nil)
		probes := 0
		for _, p := range n.pops {
			probes += p.probes
		}
		if err != nil || !strings.HasPrefix(got.Name, "edge") || probes > (maxKnownEdges+1)*probesPerEdge {
			t.Errorf("chose %q, %v, after %d probes", got.Name, err, probes)
		}
	})
}

func TestRESTMovesToAnotherKnownEdge(t *testing.T) {
	for _, tt := range []struct {
		name  string
		home  pop
		other pop
		stay  bool
		want  string // empty for an error
	}{
		{name: "when its own is dead", home: pop{dead: true}, want: "other"},
		{name: "when its own is paused", home: pop{paused: true}, want: "other"},
		{name: "when its own has no core", home: pop{notReady: true}, want: "other"},
		{name: "not for a call that is only slow", home: pop{work: time.Minute}, want: "home"},
		{name: "never from https to http", home: pop{dead: true}, other: pop{plain: true}},
		{name: "not with StayOnURL", home: pop{dead: true}, stay: true},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := &internet{pops: map[string]*pop{"home": {}, "other": &tt.other}}
				client := n.client(t, tt.stay)
				if _, err := client.Edges(t.Context()); err != nil {
					t.Fatal(err)
				}
				n.change("home", func(p *pop) { *p = tt.home })
				if got, err := client.Channel(t.Context(), "a"); got.Name != tt.want || (err != nil) != (tt.want == "") {
					t.Errorf("%q answered, %v; want %q", got.Name, err, tt.want)
				}
			})
		})
	}
}

func TestAnEdgeThatListsOnlyItselfErasesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &internet{pops: map[string]*pop{"home": {}, "other": {}}}
		client := n.client(t, false)
		choose := func(want string) {
			t.Helper()
			if got, err := client.chooseEdge(t.Context(), nil); got.Name != want {
				t.Fatalf("chose %q, %v; want %q", got.Name, err, want)
			}
		}
		choose("home")
		n.change("other", func(p *pop) { p.unlisted = true })
		choose("home")
		n.change("other", func(p *pop) { p.unlisted = false })
		n.change("home", func(p *pop) { p.paused = true })
		choose("other")
	})
}
