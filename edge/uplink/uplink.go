// Package uplink joins an edge process to the cores of a cluster.
//
// Invariants: a session's frames reach a core in order and at least once, or the
// session is closed. A session that may have missed an event is told to resync, or
// is closed.
//
// One mutex guards all state. Nothing done under it waits: a link's Send and the
// edge's Deliver and Disconnect only queue.
package uplink

import (
	"context"
	"net/http/httputil"
	"slices"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// Uplink is a [relay.Connector] for one edge.
type Uplink struct {
	cfg   Config
	proxy *httputil.ReverseProxy

	// Connect sets these.
	host relay.Host
	mesh *link.Mesh

	running    context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup

	mu sync.Mutex // guards the fields below, and all that they point to
	// now advances by ticks, so it stands still while the process is paused.
	now        time.Duration
	table      table
	workspaces map[string]*workspace
	opening    map[*session]chan struct{} // closed once the cores know the session

	links   []*coreLink
	routing uint64 // rises whenever links, or their states, change
	cores   map[incarnation]*coreRecord
	cutOff  map[string]bool // regions with a live core that has long been out of reach

	lastFrame uint64
	heldBytes int
	waiting   map[*session]time.Duration // since when each has had frames on no link
	resyncs   []*session                 // each at most once
	outgoing  wire.Frame                 // scratch
}

// New prepares an uplink, which does nothing until Connect.
func New(cfg Config) *Uplink {
	u := &Uplink{
		cfg:        cfg.withDefaults(),
		table:      table{sessions: make(map[relay.SessionID]*session)},
		workspaces: make(map[string]*workspace),
		opening:    make(map[*session]chan struct{}),
		cores:      make(map[incarnation]*coreRecord),
		waiting:    make(map[*session]time.Duration),
	}
	u.proxy = u.newProxy()
	u.running, u.stop = context.WithCancel(context.Background())
	return u
}

// Connect implements [relay.Connector], once. From then on the
// uplink keeps this node's Sessions and TableVersion in gossip.
func (u *Uplink) Connect(edge relay.Host) relay.Link {
	u.host = edge
	u.mesh = link.NewMesh(u.cfg.Link, u.attach)
	u.mesh.Measure(u.cfg.Telemetry)
	u.cfg.Telemetry.Depends("links", telemetry.Required, u.Ready)
	u.every(u.cfg.tick, u.onTick)
	u.every(u.gossipTurn, u.newGossiper().publish)
	u.every(func() time.Duration { return u.cfg.RegionsRefresh }, u.refreshRegions)
	return edgeSide{u}
}

// edgeSide is the [relay.Link], whose Close is not the uplink's.
type edgeSide struct{ *Uplink }

// Close drops the links. Call it after the edge has shut down.
func (u *Uplink) Close() {
	u.stop()
	if u.mesh != nil {
		u.mesh.Close()
	}
	u.goroutines.Wait()
}

// Sessions returns how many sessions are open.
func (u *Uplink) Sessions() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.table.sessions)
}

// Ready returns nil while some core serves.
func (u *Uplink) Ready() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.ContainsFunc(u.links, (*coreLink).serving) {
		return errNoCore()
	}
	return nil
}

func errNoCore() error {
	return protocol.Errorf(protocol.CodeUnavailable, "this edge can reach no core that is serving")
}

func (u *Uplink) every(pause func() time.Duration, work func()) {
	u.goroutines.Go(func() {
		for {
			select {
			case <-time.After(pause()):
				work()
			case <-u.running.Done():
				return
			}
		}
	})
}

func (u *Uplink) onTick() {
	members := u.cfg.Link.Gossip.Members()
	u.mu.Lock()
	defer u.mu.Unlock()
	u.now += u.cfg.tick()
	u.reviewCores(members)
	u.expireWaiting()
	u.sendResyncs()
}
