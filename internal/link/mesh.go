package link

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

const (
	firstRedial = 10 * time.Millisecond

	// These bound the connections that are kept to one core for REST calls.
	idleTimeout        = time.Minute
	maxIdleConnections = 256
)

// Core is a linked core as it was when the snapshot was taken. Its Conn gives RTT,
// Call and Start, and is the same for as long as the link lasts.
type Core struct {
	*Conn
	Name        string
	Region      string
	Incarnation uint64
	State       protocol.NodeState
	Shards      int
	// REST reaches the core's port, whatever host an http URL names.
	REST http.RoundTripper
}

// Mesh keeps a link to every other core that gossip lists. A link that works is
// kept even if gossip loses its core, since heartbeats are the better evidence.
type Mesh struct {
	cfg    Config
	attach func(Core) Receiver

	cores   atomic.Pointer[[]Core] // replaced only with mu held
	changed wake.Signal
	drops   atomic.Int64

	running    context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup

	mu   sync.Mutex      // guards kept
	kept map[string]bool // the cores that a goroutine is dialling or reading
}

// NewMesh starts to dial. attach, which may be nil, gives each new link its Receiver;
// that gets the core's changes of state too, as [wire.State].
func NewMesh(cfg Config, attach func(Core) Receiver) *Mesh {
	if attach == nil {
		attach = func(Core) Receiver { return ignore{} }
	}
	m := &Mesh{cfg: cfg.WithDefaults(), attach: attach, kept: make(map[string]bool)}
	m.cores.Store(new([]Core))
	m.running, m.stop = context.WithCancel(context.Background())
	m.goroutines.Go(m.follow)
	return m
}

// Cores returns the linked cores, sorted by name. The slice is shared: nobody may
// change it. A core has left it by the time that its calls fail with [ErrDown].
func (m *Mesh) Cores() []Core { return *m.cores.Load() }

// Changed returns a channel that is closed when a link next comes or goes, or a core
// changes state. Take it before calling Cores.
func (m *Mesh) Changed() <-chan struct{} { return m.changed.Next() }

// Close drops every link, and waits for their readers.
func (m *Mesh) Close() {
	m.stop()
	m.goroutines.Wait()
}

func (m *Mesh) follow() {
	self := m.cfg.Gossip.Self().Name
	for {
		changed := m.cfg.Gossip.Changed()
		m.mu.Lock()
		for _, node := range m.cfg.Gossip.Members() {
			if node.Role == protocol.NodeCore && node.Name != self && !m.kept[node.Name] {
				m.kept[node.Name] = true
				m.goroutines.Go(func() { m.keep(node.Name) })
			}
		}
		m.mu.Unlock()
		select {
		case <-changed:
		case <-m.running.Done():
			return
		}
	}
}

// stillListed looks under the lock that follow takes, so that a core which comes
// back just now is kept by one goroutine or the other.
func (m *Mesh) stillListed(name string) (gossip.Node, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	node, listed := m.cfg.Gossip.Member(name)
	if !listed || node.Role != protocol.NodeCore {
		delete(m.kept, name)
		return node, false
	}
	return node, true
}

func (m *Mesh) keep(name string) {
	longestPause := m.cfg.Silence / beatsPerSilence
	var failingSince time.Time
	for pause, warned := firstRedial, false; ; pause = min(2*pause, longestPause) {
		node, listed := m.stillListed(name)
		if !listed {
			return
		}
		conn, hello, err := dialLink(m.running, m.cfg, node)
		switch {
		case err == nil:
			m.serve(node, conn, hello)
			if failingSince, warned = (time.Time{}), false; time.Since(conn.started) > longestPause {
				pause = firstRedial
			}
		case failingSince.IsZero():
			failingSince = time.Now()
		case !warned && time.Since(failingSince) > m.cfg.Silence:
			warned = true
			m.cfg.Logger.Warn("cannot link to a core", "peer", name, "address", node.RelayAddr, "error", err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2+1)):
		case <-m.running.Done():
			return
		}
	}
}

func (m *Mesh) serve(node gossip.Node, conn *Conn, hello *wire.Hello) {
	rest := &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return dialCore(ctx, m.cfg, node) },
		DisableCompression:  true,
		IdleConnTimeout:     idleTimeout,
		MaxIdleConnsPerHost: maxIdleConnections,
		// A file's bytes wait until the core has agreed to take them.
		ExpectContinueTimeout: idleTimeout,
	}
	defer rest.CloseIdleConnections()
	defer context.AfterFunc(m.running, func() { conn.Drop(errStopping) })()
	defer dropWhenWithdrawn(m.cfg.Credentials, conn)()
	core := Core{
		Conn: conn, Name: hello.Name, Region: hello.Region, Incarnation: hello.Incarnation,
		State: protocol.NodeState(hello.State), Shards: int(hello.Shards), REST: rest,
	}
	m.cfg.Logger.Info("linked to a core", "peer", core.Name, "region", core.Region, "relay_version", conn.peer.Version)
	m.replace(core.Name, core)
	cause := conn.run(&listing{Receiver: m.attach(core), mesh: m, core: core})
	if errors.Is(cause, ErrGoodbye) || errors.Is(cause, errStopping) {
		m.cfg.Logger.Debug("unlinked from a core", "peer", core.Name, "cause", cause)
	} else {
		m.drops.Add(1)
		m.cfg.Logger.Warn("lost the link to a core", "peer", core.Name, "cause", cause)
	}
}

// replace publishes a snapshot in which the core of this name is gone, or is now.
func (m *Mesh) replace(name string, now ...Core) {
	m.mu.Lock()
	defer m.mu.Unlock()
	cores := append(slices.DeleteFunc(slices.Clone(m.Cores()), func(c Core) bool { return c.Name == name }), now...)
	slices.SortFunc(cores, func(a, b Core) int { return cmp.Compare(a.Name, b.Name) })
	m.cores.Store(&cores)
	m.changed.Notify()
}

// listing is a Receiver that keeps a core's state in the snapshot.
type listing struct {
	Receiver
	mesh *Mesh
	core Core
}

func (l *listing) Receive(kind wire.Kind, body []byte) error {
	if kind == wire.Kind_KIND_STATE {
		var state wire.State
		if err := state.UnmarshalVT(body); err != nil {
			return err
		}
		l.core.State = protocol.NodeState(state.State)
		l.mesh.replace(l.core.Name, l.core)
	}
	return l.Receiver.Receive(kind, body)
}

func (l *listing) Dropped(cause error) {
	l.mesh.replace(l.core.Name)
	l.Receiver.Dropped(cause)
}
