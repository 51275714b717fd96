// Package edges is a core's end of its links to edge processes. It keeps a copy of
// each edge's table of sessions, takes their frames and REST calls, and carries
// deliveries back.
//
// Invariant: a delivery for a session either reaches its edge, or the edge is told
// that the session was skipped, or it loses the link without a goodbye.
package edges

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// maxAdmissions bounds the calls to Admit in progress. One more is refused as overloaded.
const maxAdmissions = 4096

// Core is what edges are served by.
type Core interface {
	// Attach is called once for each incarnation of an edge.
	Attach(name string, incarnation uint64, edge relay.Host) Sessions
	// Admit lets an applicant in, and says which regions serve its workspace.
	Admit(ctx context.Context, applicant relay.Applicant) (epoch string, regions []string, err error)
	// ServeREST answers a call. r.RemoteAddr is the client's address.
	ServeREST(w http.ResponseWriter, r *http.Request, caller protocol.Bearer)
}

// Sessions is one edge's sessions. Its methods are called one at a time, and none may block.
type Sessions interface {
	Add(relay.Session)
	Close(relay.SessionID)
	// Relayed takes a frame of a session that has been added, and does not keep its bytes.
	Relayed(id relay.SessionID, frame relay.Frame)
	// Linked comes before the frames of each new link. A Disconnect from before it may
	// have been lost, and the sessions may have been served by other cores meanwhile.
	Linked()
}

// Edges is the [link.Edges] of a core. The core counts as delivering once its
// server has left [protocol.NodeStarting].
type Edges struct {
	server *link.Server
	cfg    link.Config
	core   Core

	work       work
	admissions chan struct{} // a semaphore
	tables     wake.Signal   // a table has arrived, or gossip has changed

	draining      context.Context // ends when Drain is called
	beginDraining context.CancelFunc

	stop       context.CancelFunc
	goroutines sync.WaitGroup

	mu    sync.Mutex // guards edges; taken before any lock of an edge
	edges map[incarnation]*edge
}

// incarnation is one run of an edge.
type incarnation struct {
	name   string
	number uint64
}

// New starts to follow gossip, and becomes the reader of its events. Hand the
// result to server.Serve.
func New(server *link.Server, core Core) *Edges {
	ctx, stop := context.WithCancel(context.Background())
	e := &Edges{
		server: server, cfg: server.Config(), core: core, stop: stop,
		admissions: make(chan struct{}, maxAdmissions),
		edges:      make(map[incarnation]*edge),
	}
	e.draining, e.beginDraining = context.WithCancel(ctx)
	e.goroutines.Go(func() { e.follow(ctx) })
	return e
}

// Link implements [link.Edges].
func (e *Edges) Link(conn *link.Conn) (link.Receiver, error) {
	from := e.edgeFor(incarnation{conn.Peer().Name, conn.Peer().Incarnation})
	for {
		l, earlier := from.link(conn)
		if l != nil {
			return l, nil
		}
		earlier.conn.Drop(errors.New("the edge has dialled again"))
		<-earlier.ended
	}
}

func (e *Edges) edgeFor(id incarnation) *edge {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.edges[id] == nil {
		e.edges[id] = &edge{owner: e, id: id}
	}
	e.edges[id].missingSince = time.Time{}
	return e.edges[id]
}

func (e *Edges) find(id incarnation) *edge {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.edges[id]
}

func (e *Edges) all() []*edge {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Values(e.edges))
}

// Admit implements [link.Edges].
func (e *Edges) Admit(request *link.Request) {
	var applicant wire.Applicant
	if err := applicant.UnmarshalVT(request.Body); err != nil {
		request.Reply(nil, err)
		return
	}
	select {
	case e.admissions <- struct{}{}:
	default:
		request.Reply(nil, protocol.Errorf(protocol.CodeOverloaded, "too many sessions are signing in"))
		return
	}
	e.goroutines.Go(func() {
		defer func() { <-e.admissions }()
		epoch, regions, err := e.core.Admit(request.Context(), applicant.Public())
		request.Reply(wire.Marshal(&wire.Admission{Epoch: epoch, Regions: regions}), err)
	})
}

// ServeHTTP implements [link.Edges].
func (e *Edges) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller, err := wire.TakeCaller(r.Header)
	if err != nil {
		protocol.WriteError(w, protocol.Errorf(protocol.CodeForbidden, "this is a core's port, and clients connect to an edge: %v", err))
		return
	}
	e.work.begin()
	defer e.work.end()
	r.RemoteAddr = caller.Address
	if protocol.IsTransferPath(r.URL.Path) {
		var end func()
		r, end = e.beginTransfer(w, r)
		defer end()
	}
	e.core.ServeREST(w, r, caller.Identity.Public())
}

// AwaitTables returns once the table of every edge that gossip lists is here, or with
// an error when ctx ends. The core may serve either way: an edge whose table comes
// later has its sessions resync.
func (e *Edges) AwaitTables(ctx context.Context) error {
	return e.tables.Until(ctx, func() bool {
		for _, node := range e.cfg.Gossip.Members() {
			if node.Role != protocol.NodeEdge {
				continue
			}
			if known := e.find(incarnation{node.Name, node.Incarnation}); known == nil || !known.hasTable() {
				return false
			}
		}
		return true
	})
}

// AwaitLinkedTables is AwaitTables for only the edges that are linked. An edge that is
// dead or out of reach does not hold it up.
func (e *Edges) AwaitLinkedTables(ctx context.Context) error {
	return e.tables.Until(ctx, func() bool { return !slices.ContainsFunc(e.all(), (*edge).isSendingTable) })
}

// ResyncAll has every session of this region's workspaces told to resync. It does not wait.
func (e *Edges) ResyncAll() {
	for _, to := range e.all() {
		to.out.skipAll()
	}
}

// Drain sets the server's state to draining, and waits for the frames and REST calls
// in progress. Later frames are ignored: their edges send them elsewhere after Close.
func (e *Edges) Drain(ctx context.Context) error {
	e.server.SetState(protocol.NodeDraining)
	e.beginDraining()
	return e.work.drain(ctx)
}

// Flush waits until the linked edges have acknowledged all that is queued for them.
// It fails only if ctx ends: what a dropped link held counts as skipped.
func (e *Edges) Flush(ctx context.Context) error {
	var flushes sync.WaitGroup
	for _, to := range e.all() {
		if conn := to.out.current(); conn != nil {
			flushes.Go(func() { _ = conn.Flush(ctx) })
		}
	}
	flushes.Wait()
	return context.Cause(ctx)
}

// Close closes the server, which says goodbye to edges and cores after all that is
// queued for them. Call it once the core has made its last delivery.
func (e *Edges) Close(ctx context.Context) error {
	err := e.server.Close(ctx)
	e.stop()
	e.goroutines.Wait()
	return err
}
