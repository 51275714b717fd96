package edge

import (
	"errors"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestTheListOfEdges(t *testing.T) {
	t.Parallel()
	var peers atomic.Pointer[[]protocol.Edge]
	f := newFixture(t, plainWS)
	f.cfg.Name, f.cfg.Region = "here", "west"
	f.cfg.Peers = func() []protocol.Edge { return *peers.Load() }
	f.start()
	wantListed := func(when, want string, others ...protocol.Edge) {
		t.Helper()
		peers.Store(&others)
		var got []string
		for _, edge := range decode[protocol.EdgeList](t, string(f.call(http.MethodGet, protocol.EdgesPath, "").body)).Edges {
			got = append(got, edge.Name+"@"+edge.Region)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s, the list is %q, want %q", when, got, want)
		}
	}
	there, echo := protocol.Edge{Name: "there", Region: "east"}, protocol.Edge{Name: "here"}

	wantListed("serving", "here@west there@east", there)
	wantListed("among its own peers", "here@west there@east", echo, there)
	cause := errors.New("no core")
	f.core.notReady.Store(&cause)
	wantListed("not ready", "there@east", there)
	wantListed("not ready and alone", "here@west")
	f.core.notReady.Store(nil)
	f.server.Drain(t.Context(), 0)
	wantListed("draining", "there@east", echo, there)
	wantListed("draining and alone", "here@west", echo)
}

func TestSelfIsWhatTheEdgeLists(t *testing.T) {
	over(t, []variant{plainWS, secureWS}, func(t *testing.T, f *fixture) {
		f.cfg.Name, f.cfg.Region = "here", "west"
		self, err := f.start().server.Self()
		check(t, err)
		if listed := f.advertised(); !reflect.DeepEqual(self, listed) {
			t.Errorf("Self = %+v, want %+v", self, listed)
		}
	})
}

func TestSelfBehindAProxyNeedsThePublicURL(t *testing.T) {
	t.Parallel()
	for _, publicURL := range []string{"", "https://chat.example.com"} {
		f := newFixture(t, plainWS)
		f.cfg.BehindProxy, f.cfg.PublicURL = true, publicURL
		if self, err := f.start().server.Self(); self.URL != publicURL || (err != nil) != (publicURL == "") {
			t.Errorf("with the public URL %q, Self = %q, %v", publicURL, self.URL, err)
		}
	}
}
