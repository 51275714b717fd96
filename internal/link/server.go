package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/internal/pki"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

const headerTimeout = 10 * time.Second

// Edges is a core's end of its edges. Only edges reach it.
type Edges interface {
	// Handler answers the REST calls that they pass on.
	http.Handler
	// Link is called before anything is read from a new link. It may wait for the
	// edge's last link to drop. After an error, this one is dropped.
	Link(conn *Conn) (Receiver, error)
	// Admit is the [Handler] of [MethodAdmit].
	Admit(request *Request)
}

// Listen binds a core's port. It comes before gossip, which advertises the address.
func Listen(address string, credentials *pki.Credentials) (net.Listener, error) {
	if err := pki.CheckAddress(credentials, address); err != nil {
		return nil, err
	}
	return net.Listen("tcp", address)
}

// Server is a core's port. Its state is at first [protocol.NodeStarting].
type Server struct {
	cfg    Config
	shards int

	// Serve sets these.
	listener net.Listener
	http     *http.Server
	calls    Handler
	edges    Edges

	goroutines sync.WaitGroup
	finished   wake.Signal // a link or a request has ended

	mu      sync.Mutex // guards the fields below
	state   protocol.NodeState
	closing bool
	links   map[*Conn]struct{}
	busy    map[net.Conn]struct{} // connections in the middle of a request
}

// NewServer prepares a core whose region has this many shards.
func NewServer(cfg Config, shards int) *Server {
	return &Server{
		cfg: cfg.WithDefaults(), shards: shards, state: protocol.NodeStarting,
		links: make(map[*Conn]struct{}), busy: make(map[net.Conn]struct{}),
	}
}

// Config returns the server's configuration, defaults included.
func (s *Server) Config() Config { return s.cfg }

// Serve starts to accept on a listener from [Listen], and returns. calls gets the
// calls of other cores. Call it once, and soon after joining gossip: edges give up
// on a region that has a live core which they cannot reach.
func (s *Server) Serve(listener net.Listener, calls Handler, edges Edges) {
	if s.cfg.Credentials != nil {
		listener = tls.NewListener(listener, s.cfg.Credentials.ServerTLS())
	}
	s.listener, s.calls, s.edges = listener, calls, edges
	s.http = &http.Server{
		Handler:           http.HandlerFunc(s.route),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       2 * idleTimeout, // the edge hangs up first, so no call meets a closing connection
		ConnState:         s.track,
		ErrorLog:          slog.NewLogLogger(s.cfg.Logger.Handler(), slog.LevelInfo),
	}
	s.goroutines.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, net.ErrClosed) && !errors.Is(err, http.ErrServerClosed) {
			s.cfg.Logger.Error("the relay port has stopped accepting", "error", err)
		}
	})
}

// State returns what SetState last set.
func (s *Server) State() protocol.NodeState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// SetState tells every linked node at once.
func (s *Server) SetState(state protocol.NodeState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = state
	for conn := range s.links {
		conn.Send(Route{Stream: controlStream}, wire.Kind_KIND_STATE, &wire.State{State: string(state)})
	}
}

// Close stops accepting, lets REST calls finish, and says goodbye on each link after
// all that is queued there. Whatever is sent later is lost unnoticed. If ctx ends
// first, it drops the links that are left and returns an error.
func (s *Server) Close(ctx context.Context) error {
	s.mu.Lock()
	again := s.closing
	s.closing = true
	s.mu.Unlock()
	if again || s.http == nil {
		return nil
	}
	_ = s.listener.Close()
	err := ctx.Err()
	if err == nil {
		err = s.await(ctx, func() bool { return len(s.busy) == 0 })
	}
	if err == nil {
		s.eachLink(func(conn *Conn) {
			conn.Send(Route{Stream: controlStream, Bulk: true}, wire.Kind_KIND_GOODBYE, &wire.Goodbye{})
		})
		err = s.await(ctx, func() bool { return len(s.links) == 0 })
	}
	s.eachLink(func(conn *Conn) { conn.Drop(errStopping) })
	_ = s.http.Close()
	s.goroutines.Wait()
	if err != nil {
		return fmt.Errorf("say goodbye to other nodes: %w", err)
	}
	return nil
}

func (s *Server) await(ctx context.Context, holds func() bool) error {
	return s.finished.Until(ctx, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return holds()
	})
}

func (s *Server) eachLink(visit func(*Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for conn := range s.links {
		visit(conn)
	}
}

// track stands in for http.Server.Shutdown, which waits five seconds for a
// connection that an edge has opened and not yet used.
func (s *Server) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state == http.StateActive {
		s.busy[conn] = struct{}{}
		return
	}
	delete(s.busy, conn)
	s.finished.Notify()
}

func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	var certified *pki.Node // nil in plaintext
	if s.cfg.Credentials != nil {
		node, err := pki.PeerOf(r.TLS)
		if err != nil {
			protocol.WriteError(w, protocol.Errorf(protocol.CodeForbidden, "%v", err))
			return
		}
		if s.cfg.Credentials.Trust(r.TLS).Err() != nil {
			// A node that has new credentials brings them on its next connection.
			w.Header().Set("Connection", "close")
			protocol.WriteError(w, protocol.Errorf(protocol.CodeUnavailable, "%v", pki.ErrWithdrawn))
			return
		}
		certified = &node
	}
	switch {
	case r.URL.Path == linkPath && r.Header.Get("Upgrade") == upgradeToken:
		if err := s.serveLink(w, certified); err != nil {
			s.cfg.Logger.Warn("refused a link", "from", r.RemoteAddr, "error", err)
		}
	case certified != nil && certified.Role != protocol.NodeEdge:
		protocol.WriteError(w, protocol.Errorf(protocol.CodeForbidden, "only an edge may pass on a REST call"))
	default:
		s.edges.ServeHTTP(w, r)
	}
}

func (s *Server) serveLink(w http.ResponseWriter, certified *pki.Node) error {
	socket, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer abort(socket)
	_ = socket.SetDeadline(time.Now().Add(s.cfg.Silence))
	theirs, err := readHello(buffered)
	if err != nil {
		return err
	}
	peer, unsuited := peerFrom(s.cfg, theirs)
	if certified != nil && *certified != (pki.Node{Name: peer.Name, Role: peer.Role}) {
		return fmt.Errorf("the %s %s claimed to be the %.20q %.80q", certified.Role, certified.Name, peer.Role, peer.Name)
	}
	conn := newConn(s.cfg, socket, buffered, peer)
	state, open := s.add(conn)
	if !open {
		return nil
	}
	defer s.remove(conn)
	defer dropWhenWithdrawn(s.cfg.Credentials, conn)()
	ours := helloFrom(s.cfg)
	ours.State, ours.Shards = string(state), uint32(s.shards)
	// A peer with no version in common gets the hello too, so that both can name the cause.
	if err := errors.Join(writeHello(socket, upgradeResponse, ours), unsuited); err != nil {
		return err
	}
	_ = socket.SetDeadline(time.Time{})

	receiver := answering{Receiver: ignore{}, conn: conn, handle: s.calls}
	if peer.Role != protocol.NodeCore && peer.Role != protocol.NodeTiering {
		if receiver.Receiver, err = s.edges.Link(conn); err != nil {
			return err
		}
		receiver.handle = s.callFromEdge
	}
	s.cfg.Logger.Debug("a link has dropped", "peer", peer.Name, "cause", conn.run(receiver))
	return nil
}

func (s *Server) callFromEdge(request *Request) {
	if request.Method != MethodAdmit {
		request.Reply(nil, protocol.Errorf(protocol.CodeForbidden, "method %d is for cores only", request.Method))
		return
	}
	s.edges.Admit(request)
}

// add returns the state as of which conn hears of every change.
func (s *Server) add(conn *Conn) (state protocol.NodeState, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closing {
		s.links[conn] = struct{}{}
		s.goroutines.Add(1)
	}
	return s.state, !s.closing
}

func (s *Server) remove(conn *Conn) {
	conn.Drop(errStopping)
	s.mu.Lock()
	delete(s.links, conn)
	s.mu.Unlock()
	s.finished.Notify()
	s.goroutines.Done()
}
