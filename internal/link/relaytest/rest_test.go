package relaytest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/edge/uplink"
	"github.com/dunlin-im/dunlin/internal/link/linktest"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

func (e *fakeEdge) call(r *http.Request) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	e.ServeREST(recorder, r, protocol.Bearer{Identity: protocol.Identity{Workspace: "eu", User: "zoë"}, IssuedAt: 7})
	return recorder
}

func TestRESTCarriesTheCallerThatTheEdgeVouchesFor(t *testing.T) {
	w := newWorld(t)
	core := w.core("core", "eu")
	core.with(func() {
		core.rest = func(w http.ResponseWriter, r *http.Request, caller protocol.Bearer) {
			body, _ := io.ReadAll(r.Body)
			w.WriteHeader(http.StatusCreated)
			fmt.Fprintf(w, "%v %s %s %s [%s]", caller, r.RemoteAddr, r.RequestURI, body, r.Header.Get("Authorization"))
		}
	})
	edge := w.edge(uplink.Config{}, core)
	edge.awaitReady(true)
	request := httptest.NewRequest(http.MethodPost, "/v1/a%2Fb?x=1;y", strings.NewReader("body"))
	request.RemoteAddr = "127.0.0.9:99"
	wire.SetCaller(request.Header, protocol.Bearer{Identity: protocol.Identity{Workspace: "other", User: "root", Role: protocol.RoleAdmin}}, "forged")
	request.Header.Set("Connection", wire.CallerHeader)
	request.Header.Set("Authorization", "Bearer secret")
	const want = "{{eu zoë } 7} 127.0.0.9:99 /v1/a%2Fb?x=1;y body []"
	if got := edge.call(request); got.Code != http.StatusCreated || got.Body.String() != want {
		t.Errorf("got %d %q, want %q", got.Code, got.Body, want)
	}
}

func TestRESTCallEndsWithItsCoresLink(t *testing.T) {
	w := newWorld(t)
	near, far := w.core("near", "eu"), w.core("far", "us")
	arrived := make(chan struct{})
	near.with(func() {
		near.rest = func(_ http.ResponseWriter, r *http.Request, _ protocol.Bearer) {
			arrived <- struct{}{}
			<-r.Context().Done()
		}
	})
	far.with(func() {
		far.rest = func(w http.ResponseWriter, _ *http.Request, _ protocol.Bearer) { _, _ = io.WriteString(w, "far") }
	})
	edge := w.edge(uplink.Config{}, near, far)
	start := func(method string) <-chan *httptest.ResponseRecorder {
		answer := make(chan *httptest.ResponseRecorder, 1)
		go func() { answer <- edge.call(httptest.NewRequest(method, "/v1/channels", nil)) }()
		linktest.Receive(t, arrived)
		return answer
	}
	read, write := start(http.MethodGet), start(http.MethodPost)

	near.cable.Stall() // the calls' own connections show nothing wrong
	if got := linktest.Receive(t, read); got.Body.String() != "far" {
		t.Errorf("the read got %d %s", got.Code, got.Body)
	}
	var problem protocol.Error
	got := linktest.Receive(t, write)
	if err := protocol.Unmarshal(got.Body.Bytes(), &problem); err != nil || problem.Code != protocol.CodeUnavailable || !problem.Retryable() {
		t.Errorf("the write got %d %s", got.Code, got.Body)
	}

	far.stop()
	edge.awaitReady(false)
	if got := edge.call(httptest.NewRequest(http.MethodGet, "/v1/channels", nil)); got.Code != http.StatusServiceUnavailable {
		t.Errorf("with no core, got %d %s", got.Code, got.Body)
	}
}

func TestTransferFollowsAReferralWithItsWholeBody(t *testing.T) {
	w := newWorld(t)
	near, far := w.core("near", "eu"), w.core("far", "us")
	near.with(func() {
		near.rest = func(w http.ResponseWriter, r *http.Request, _ protocol.Bearer) {
			if r.URL.Query().Has("read") {
				_, _ = r.Body.Read(make([]byte, 1))
			}
			w.Header().Set(relay.RegionHeader, r.URL.Query().Get("to"))
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	far.with(func() {
		far.rest = func(w http.ResponseWriter, r *http.Request, _ protocol.Bearer) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "far got %q", body)
		}
	})
	edge := w.edge(uplink.Config{}, near, far)
	edge.awaitReady(true)
	for _, tt := range []struct{ query, body, want string }{
		{"to=us", "bytes", `far got "bytes"`},
		{"to=us", "", `far got ""`},
		{"to=mars", "bytes", "no core of region mars"},
		{"to=us&read", "bytes", ""},
	} {
		got := httptest.NewRecorder()
		got.Header().Set("Vary", "Origin")
		edge.ServeREST(got, httptest.NewRequest(http.MethodPost, protocol.FilesPath+"?"+tt.query, strings.NewReader(tt.body)), protocol.Bearer{Identity: protocol.Identity{Workspace: "eu", User: "zoë"}, IssuedAt: 7})
		if reached := strings.HasPrefix(tt.want, "far"); (got.Code == http.StatusOK) != reached || !strings.Contains(got.Body.String(), tt.want) ||
			got.Header().Get("Vary") != "Origin" || got.Header().Get(relay.RegionHeader) != "" {
			t.Errorf("%s gave %d %v %s, want %s", tt.query, got.Code, got.Header(), got.Body, tt.want)
		}
	}
}
