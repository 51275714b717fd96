// Package session is an edge's connections, whatever their transport: signing in,
// the queue of frames for each, the writers that empty those queues, and closing.
//
// Invariant: what a client reads is ready, then its deliveries whole and in order
// with none left out, then a close frame. A close may cut the deliveries short.
//
// A session's reader makes every call about it to the core, so those come one at
// a time, and no lock is held during them. A session's lock is taken before the
// backlog's, and the table's is held with no other.
package session

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/edge/internal/admission"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// Verifier checks tokens.
type Verifier interface {
	// Verify returns a token's claims, or a *protocol.Error. It may wait.
	Verify(ctx context.Context, raw string) (token.Claims, error)
}

// Config is what all of a hub's sessions share. All but Telemetry is required.
type Config struct {
	Verifier  Verifier
	Logger    *slog.Logger
	Telemetry *telemetry.Node
	// Yield is how a writer that has been busy for some time lets other work run.
	Yield func(busy time.Duration)

	HelloTimeout time.Duration
	PingInterval time.Duration
	IdleTimeout  time.Duration
	// FlushTimeout is how long a closing session has to accept its last bytes.
	FlushTimeout time.Duration
	// Linger is how long it then has to read them and hang up. Closing sooner could
	// reset the connection and lose them.
	Linger time.Duration
}

// Hub holds an edge's sessions. It is the [relay.Edge] that cores deliver to.
type Hub struct {
	cfg     Config
	link    relay.Link
	started time.Time
	metrics hubMetrics
	// traced is the link, if sends may be traced.
	traced relay.TracedLink

	table   table
	seats   seats
	backlog backlog

	closing    context.Context // ends at CloseAll
	startClose context.CancelFunc
	aborting   atomic.Bool
	stopped    chan struct{}
	sessions   sync.WaitGroup
	goroutines sync.WaitGroup
}

// NewHub connects to the cores and starts one writer a processor.
func NewHub(cfg Config, cores relay.Connector) *Hub {
	h := &Hub{cfg: cfg, started: time.Now(), metrics: newHubMetrics(cfg.Telemetry), stopped: make(chan struct{})}
	h.closing, h.startClose = context.WithCancel(context.Background())
	h.table.slots.Store(new([]slot))
	h.backlog.wake = make(chan struct{}, 1)
	h.link = cores.Connect(h)
	h.measure()
	for range runtime.GOMAXPROCS(0) {
		h.goroutines.Go(h.runWriter)
	}
	return h
}

// Link returns the hub's link to the cores.
func (h *Hub) Link() relay.Link { return h.link }

// Closing returns a context that ends when CloseAll is called.
func (h *Hub) Closing() context.Context { return h.closing }

// uptime is a monotonic clock whose readings fit in one word.
func (h *Hub) uptime() time.Duration { return time.Since(h.started) }

// Accept starts a session. The caller becomes its reader and must call End.
func (h *Hub) Accept(transport Transport, visit *admission.Visit) *Session {
	s := &Session{hub: h, transport: transport, visit: visit}
	s.mu.Lock()
	s.timer = time.AfterFunc(h.cfg.HelloTimeout, s.onTimer)
	s.mu.Unlock()
	h.sessions.Add(1)
	h.table.add(s)
	h.metrics.accepted.Add(1)
	if h.aborting.Load() {
		transport.Abort()
	} else if h.closing.Err() != nil {
		s.Close(ShuttingDown())
	}
	return s
}

// Deliver implements [relay.Edge]. It allocates nothing and wakes the writers
// once, at its end, so all that it brings a session can leave in one write.
func (h *Hub) Deliver(deliveries []relay.Delivery) {
	var spans []telemetry.Span
	if h.cfg.Telemetry != nil {
		spans = h.noteDeliveries(deliveries)
	}
	var due worklist
	for _, delivery := range deliveries {
		if len(delivery.Frames) == 0 {
			continue
		}
		lane := laneFor(len(delivery.Sessions))
		for _, id := range delivery.Sessions {
			if s := h.table.get(id); s != nil {
				s.deliver(delivery.Frames, lane, &due)
			}
		}
	}
	h.backlog.push(&due)
	for _, span := range spans {
		span.End(nil)
	}
}

// Disconnect implements [relay.Host].
func (h *Hub) Disconnect(id relay.SessionID, reason error) {
	if s := h.table.get(id); s != nil {
		s.Close(reason)
	}
}

// CloseAll closes every session, and any accepted later, with shutting_down.
func (h *Hub) CloseAll() {
	h.startClose()
	reason := ShuttingDown()
	for s := range h.table.all {
		s.Close(reason)
	}
}

// AbortAll ends every session, and any accepted later, without waiting for clients.
func (h *Hub) AbortAll() {
	h.aborting.Store(true)
	for s := range h.table.all {
		s.transport.Abort()
	}
}

// Stop waits for every session to end and then for the hub's goroutines. No call
// to Accept may be under way or follow.
func (h *Hub) Stop() {
	h.sessions.Wait()
	close(h.stopped)
	h.goroutines.Wait()
}

// ShuttingDown returns the refusal given while the server stops.
func ShuttingDown() *protocol.Error {
	return protocol.Errorf(protocol.CodeShuttingDown, "the server is stopping")
}
