package dunlin_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// secureServer is a fakeServer with TLS and HTTP/2, and no WebTransport.
type secureServer struct {
	*fakeServer
	server *httptest.Server
	// upgrades counts WebSockets. The list is kept back until there is one.
	upgrades    atomic.Int32
	releaseList func()
	// network rises to silence every connection made before.
	network atomic.Int32
}

func newSecureServer(t *testing.T) *secureServer {
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	s := &secureServer{fakeServer: &fakeServer{t: t, ctx: ctx, sockets: make(chan *peer, 1024)}}
	released, release := context.WithCancel(ctx)
	s.releaseList = release
	mux := http.NewServeMux()
	mux.HandleFunc(protocol.EdgesPath, func(w http.ResponseWriter, _ *http.Request) {
		<-released.Done()
		protocol.WriteJSON(w, http.StatusOK, protocol.EdgeList{Edges: []protocol.Edge{*s.edge.Load()}})
	})
	mux.HandleFunc(protocol.ConnectPath, func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			s.upgrades.Add(1)
			s.releaseList()
			s.offer(websocket.NetConn(ctx, conn, websocket.MessageText), func() { _ = conn.CloseNow() }, nil)
		}
	})
	s.server = httptest.NewUnstartedServer(mux)
	s.server.Listener = silencingListener{s.server.Listener, &s.network}
	s.server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	s.server.EnableHTTP2 = true
	s.server.StartTLS()
	t.Cleanup(func() {
		cancel()
		s.server.CloseClientConnections()
		s.server.Close()
	})
	s.url = s.server.URL
	s.edge.Store(&protocol.Edge{URL: s.url, WebSocketURL: "wss://" + s.server.Listener.Addr().String() + protocol.ConnectPath})
	return s
}

func (s *secureServer) startClient(patience time.Duration) *dunlin.Conn {
	return s.start(dunlin.Config{Token: "token", HTTPClient: s.server.Client()}, dunlin.Options{Transport: dunlin.WebSocket, Patience: patience})
}

type silencingListener struct {
	net.Listener
	network *atomic.Int32
}

func (l silencingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	born := l.network.Load()
	return silencingConn{conn, func() bool { return l.network.Load() != born }}, err
}

type silencingConn struct {
	net.Conn
	silent func() bool
}

func (c silencingConn) Write(p []byte) (int, error) {
	if c.silent() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func TestASocketOpensWhileTheEdgesAreListed(t *testing.T) {
	t.Parallel()
	s := newSecureServer(t)
	s.startClient(hangLimit)
	s.accept()
	if upgrades := s.upgrades.Load(); upgrades != 1 {
		t.Errorf("%d sockets were opened", upgrades)
	}
}

func TestAnEarlySocketToAnEdgeThatIsNotChosenGetsNoToken(t *testing.T) {
	t.Parallel()
	home, other := newSecureServer(t), newSecureServer(t)
	home.edge.Store(other.edge.Load())
	home.startClient(hangLimit)
	other.accept()
	if len(home.sockets) != 0 {
		t.Error("the edge that was not listed got a hello")
	}
}

func TestReconnectingLeavesADeadHTTP2Connection(t *testing.T) {
	t.Parallel()
	s := newSecureServer(t)
	s.releaseList() // if the first attempt runs out of time, the next dials nothing early
	conn := s.startClient(500 * time.Millisecond)
	s.accept()
	s.network.Add(1)
	// On a slow machine it may take several attempts.
	for conn.Status().Connects == 0 {
		select {
		case p := <-s.sockets:
			_, _ = p.stream.Write([]byte(`{"type":"ready","user_id":"alice"}` + "\n")) // it may have given up
		case <-time.After(10 * time.Millisecond):
		case <-s.ctx.Done():
			t.Fatalf("the client did not come back: %v", conn.Status().Err)
		}
	}
}

// deadPool is an HTTP/2 connection that has gone silent. As in net/http, it falls idle only a
// moment after its request has returned.
type deadPool struct {
	requests atomic.Int32
	busy     atomic.Bool
	// closed is closed if the connection is, before a second request.
	closed chan struct{}
}

func (p *deadPool) RoundTrip(r *http.Request) (*http.Response, error) {
	p.requests.Add(1)
	p.busy.Store(true)
	<-r.Context().Done()
	time.AfterFunc(time.Nanosecond, func() { p.busy.Store(false) })
	return nil, r.Context().Err()
}

func (p *deadPool) CloseIdleConnections() {
	if !p.busy.Load() && p.requests.CompareAndSwap(1, 2) {
		close(p.closed)
	}
}

func TestAListThatTimesOutCostsOnlyOneAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := &deadPool{closed: make(chan struct{})}
		client := must(dunlin.New(dunlin.Config{URL: "http://127.0.0.1:1", Token: "token", HTTPClient: &http.Client{Transport: pool}}))
		defer must(client.Start(dunlin.Options{Patience: time.Second})).Close()
		select {
		case <-pool.closed:
		case <-time.After(time.Minute):
			t.Error("the second attempt used the dead connection")
		}
	})
}
