package relaytest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/edges"
	"github.com/dunlin-im/dunlin/edge/uplink"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/internal/link/linktest"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

const resync = `{"type":"resync"}` + "\n"

type world struct {
	*linktest.Cluster
	t *testing.T
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	return &world{Cluster: linktest.NewCluster(t), t: t}
}

func (w *world) linkConfig(node gossip.Node) link.Config {
	return link.Config{Gossip: w.Join(node), Credentials: w.Credentials(node)}
}

// relayed is a frame that a core has been given.
type relayed struct {
	session    relay.SessionID
	frame, key string
	settle     func()
	again      bool
}

// fakeCore serves one edge. A workspace's id lists its regions, as in "eu+us".
type fakeCore struct {
	*edges.Edges
	t      *testing.T
	name   string
	gossip *gossip.Cluster
	server *link.Server
	cable  *linktest.Cable
	frames chan relayed

	mu       sync.Mutex // guards the fields below
	edge     relay.Edge
	attached int
	open     map[relay.SessionID]bool
	regions  []string // if set, those of every workspace
	rest     func(http.ResponseWriter, *http.Request, protocol.Bearer)
}

// startCore returns a core that is not yet serving.
func (w *world) startCore(name, region string) *fakeCore {
	node := gossip.Node{Name: name, Role: protocol.NodeCore, Region: region}
	listener, err := link.Listen(linktest.AnyPort, w.Credentials(node))
	linktest.Must(w.t, err)
	c := &fakeCore{t: w.t, name: name, frames: make(chan relayed, 1000), open: make(map[relay.SessionID]bool)}
	c.cable = linktest.NewCable(w.t, listener.Addr().String())
	node.RelayAddr = c.cable.Addr()
	cfg := w.linkConfig(node)
	c.gossip, c.server = cfg.Gossip, link.NewServer(cfg, 1)
	c.Edges = edges.New(c.server, c)
	c.server.Serve(listener, nil, c.Edges)
	w.t.Cleanup(c.crash)
	return c
}

func (w *world) core(name, region string) *fakeCore {
	c := w.startCore(name, region)
	linktest.Must(w.t, c.AwaitTables(w.t.Context()))
	c.server.SetState(protocol.NodeServing)
	return c
}

func (c *fakeCore) crash() {
	c.cable.Cut()
	c.gossip.Close()
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = c.Edges.Close(ended)
}

func (c *fakeCore) stop() {
	linktest.Must(c.t, c.Drain(c.t.Context()))
	linktest.Must(c.t, c.Edges.Close(c.t.Context()))
	c.gossip.Leave()
}

func (c *fakeCore) with(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *fakeCore) Attach(_ string, _ uint64, edge relay.Host) edges.Sessions {
	c.with(func() { c.edge, c.attached = edge, c.attached+1 })
	return c
}

func (c *fakeCore) Admit(_ context.Context, applicant relay.Applicant) (epoch string, regions []string, err error) {
	workspace := applicant.Workspace
	switch workspace {
	case "refused":
		return "", nil, protocol.Errorf(protocol.CodeForbidden, "no")
	case "not-" + c.name:
		return "", nil, protocol.Errorf(protocol.CodeUnavailable, "ask another")
	}
	if c.with(func() { regions = c.regions }); regions == nil {
		regions = strings.Split(workspace, "+")
	}
	return "epoch of " + c.name, regions, nil
}

func (c *fakeCore) ServeREST(w http.ResponseWriter, r *http.Request, caller protocol.Bearer) {
	c.mu.Lock()
	serve := c.rest
	c.mu.Unlock()
	serve(w, r, caller)
}

func (c *fakeCore) Add(s relay.Session)      { c.with(func() { c.open[s.ID] = true }) }
func (c *fakeCore) Close(id relay.SessionID) { c.with(func() { delete(c.open, id) }) }

func (c *fakeCore) Linked() {}

func (c *fakeCore) Relayed(id relay.SessionID, frame relay.Frame) {
	if !c.has(id) {
		c.t.Errorf("%s got a frame of session %d, which is not open", c.name, id)
	}
	c.frames <- relayed{id, string(frame.Bytes), frame.Key, frame.Settled, frame.Again}
}

func (c *fakeCore) has(id relay.SessionID) (open bool) {
	c.with(func() { open = c.open[id] })
	return open
}

func (c *fakeCore) deliver(stream uint64, frames string, to ...relay.SessionID) {
	c.mu.Lock()
	edge := c.edge
	c.mu.Unlock()
	edge.Deliver([]relay.Delivery{{Sessions: to, Frames: []byte(frames), Stream: stream}})
}

func (c *fakeCore) wantFrame(frame string) relayed {
	c.t.Helper()
	got := linktest.Receive(c.t, c.frames)
	if got.frame != frame {
		c.t.Fatalf("%s got the frame %.20q, want %.20q", c.name, got.frame, frame)
	}
	return got
}

// fakeEdge is in region eu, and records what each session is sent.
type fakeEdge struct {
	relay.Link
	t      *testing.T
	uplink *uplink.Uplink
	gossip *gossip.Cluster

	mu              sync.Mutex // guards the fields below
	received        map[relay.SessionID][]string
	closed          map[relay.SessionID]error
	largestAudience int
}

// edge returns an edge whose table each of cores has, with its uplink ready.
func (w *world) edge(cfg uplink.Config, cores ...*fakeCore) *fakeEdge {
	cfg.Link = w.linkConfig(gossip.Node{Name: "edge-1", Role: protocol.NodeEdge, Region: "eu"})
	cfg.GossipInterval = 20 * time.Millisecond
	e := &fakeEdge{
		t: w.t, uplink: uplink.New(cfg), gossip: cfg.Link.Gossip,
		received: make(map[relay.SessionID][]string), closed: make(map[relay.SessionID]error),
	}
	e.Link = e.uplink.Connect(e)
	w.t.Cleanup(e.uplink.Close)
	for _, c := range cores {
		linktest.Await(w.t, c.name+" sees the edge", func() bool { _, listed := c.gossip.Member("edge-1"); return listed })
		linktest.Must(w.t, c.AwaitTables(w.t.Context()))
	}
	return e
}

func (e *fakeEdge) Deliver(deliveries []relay.Delivery) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, delivery := range deliveries {
		frames := string(delivery.Frames)
		e.largestAudience = max(e.largestAudience, len(delivery.Sessions))
		for _, id := range delivery.Sessions {
			e.received[id] = append(e.received[id], frames)
		}
	}
}

func (e *fakeEdge) Disconnect(id relay.SessionID, reason error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed[id] = reason
}

func (e *fakeEdge) tryOpen(id relay.SessionID, workspace string) (epoch string, err error) {
	return e.Open(e.t.Context(), relay.Session{ID: id, Bearer: protocol.Bearer{Identity: protocol.Identity{Workspace: workspace, User: fmt.Sprint("user-", id)}}})
}

func (e *fakeEdge) open(workspace string, ids ...relay.SessionID) {
	e.t.Helper()
	var opens sync.WaitGroup
	for part := range slices.Chunk(ids, len(ids)/64+1) {
		opens.Go(func() {
			for _, id := range part {
				if _, err := e.tryOpen(id, workspace); err != nil {
					e.t.Errorf("open session %d: %v", id, err)
					return
				}
			}
		})
	}
	opens.Wait()
}

func (e *fakeEdge) got(id relay.SessionID) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.received[id])
}

// await waits for a session to have been sent frames, and returns all that it has.
func (e *fakeEdge) await(id relay.SessionID, frames string) []string {
	e.t.Helper()
	linktest.Await(e.t, fmt.Sprintf("session %d gets %.30q", id, frames), func() bool { return slices.Contains(e.got(id), frames) })
	return e.got(id)
}

func (e *fakeEdge) wantNoResync(id relay.SessionID) {
	e.t.Helper()
	if slices.Contains(e.got(id), resync) {
		e.t.Errorf("session %d was told to resync", id)
	}
}

func (e *fakeEdge) closeReason(id relay.SessionID) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.closed[id]
}

func (e *fakeEdge) awaitClose(id relay.SessionID, code protocol.Code) {
	e.t.Helper()
	linktest.Await(e.t, fmt.Sprintf("session %d is closed as %s", id, code), func() bool { return protocol.HasCode(e.closeReason(id), code) })
}

func (e *fakeEdge) awaitReady(ready bool) {
	e.t.Helper()
	linktest.Await(e.t, fmt.Sprint("the edge's readiness is ", ready), func() bool { return (e.Ready() == nil) == ready })
}

func sessions(n int) []relay.SessionID {
	ids := make([]relay.SessionID, n)
	for i := range ids {
		ids[i] = relay.SessionID(i + 1)
	}
	return ids
}
