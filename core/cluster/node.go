// Package cluster lets many cores act as one. It decides which shards this core
// should serve, and carries each command and read to the region that stores its
// channel and the core that owns it.
//
// Invariant: nothing here is needed for safety. A wrong guess at an owner is refused
// by that core or by the journal's fence, and every call is safe to repeat.
package cluster

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
)

//go:generate protoc -I . -I ../store --go_out=. --go_opt=paths=source_relative --go-vtproto_out=. --go-vtproto_opt=paths=source_relative,features=marshal+unmarshal+size calls.proto

// rememberedHomes bounds the channels whose region is known without asking.
const rememberedHomes = 1 << 18

// Config configures [New].
type Config struct {
	Name, Region string
	// HomeRegion is where workspaces start. It is the same on every core.
	HomeRegion string
	// Shards is this region's, with its store.
	Shards *shard.Set
	// CallerOnly is for a node that is not a core. It reads its region's store, serves no
	// shard and no call, and no core knows of it.
	CallerOnly bool
	// Flush returns once the edges have all that this core has fanned out.
	Flush  func(context.Context) error
	Logger *slog.Logger
}

// Node is one core's part in the cluster. It is a chat.Backend, a workspace.Regions
// and a peers.Peers.
type Node struct {
	Config
	Workspaces *workspace.Workspaces
	// Registry is that of each workspace's home.
	store.Registry
	peers.Handlers

	topology atomic.Pointer[topology]
	homes    *lru.Cache[store.ChannelID, string] // a channel's region never changes
	tenures  []tenure
	outbox   outbox

	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	tasks  sync.WaitGroup

	mu      sync.Mutex // held to replace topology; guards the fields below
	serving bool
	peers   []*Peer
	closed  bool
}

// New returns a node that owns nothing until Serve.
func New(config Config) *Node {
	n := &Node{Config: config, tenures: make([]tenure, config.Shards.Count())}
	n.Workspaces = &workspace.Workspaces{Regions: n, Local: config.Region, Home: config.HomeRegion, Unannounced: config.CallerOnly, Logger: config.Logger}
	n.Registry, n.outbox.load = regionRegistry{node: n}, config.Shards.Load
	n.homes, _ = lru.New[store.ChannelID, string](rememberedHomes) // it fails only for a size below one
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.topology.Store(newTopology(n.self(false), nil))
	for number := range n.tenures {
		n.tasks.Go(func() { n.keepShard(number) })
	}
	n.tasks.Go(n.keepWorkspacesFresh)
	return n
}

// tenant returns a workspace, to route by. A region that holds a channel is never removed,
// so an old record that has this node's region still finds every channel in it.
func (n *Node) tenant(ctx context.Context, id string) (*workspace.Workspace, error) {
	if w := n.Workspaces.Cached(id); w != nil && slices.Contains(w.Record().Placement.Regions, n.Region) {
		return w, nil
	}
	return n.Workspaces.Get(ctx, id)
}

func (n *Node) self(serving bool) *Peer {
	return &Peer{Name: n.Name, Region: n.Region, Shards: n.Shards.Count(), Serving: serving}
}

// SetPeers tells the node which other cores it can reach. Calls of reachable do not
// overlap, so the last answer is the latest.
func (n *Node) SetPeers(reachable func() []*Peer) { n.update(func() { n.peers = reachable() }) }

// SetServing says whether this core takes a share of its region's shards. Once it
// does not, [Node.AwaitHandover] tells when it has let go of them.
func (n *Node) SetServing(serving bool) { n.update(func() { n.serving = serving }) }

// HasSuccessor reports whether another core is serving this one's region.
func (n *Node) HasSuccessor() bool {
	return slices.ContainsFunc(n.topology.Load().peers, func(p *Peer) bool { return p.Serving && p.Region == n.Region })
}

func (n *Node) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	close(n.topology.Swap(newTopology(n.self(n.serving), n.peers)).replaced)
}

// spawn runs task until Close, and reports false if that has been called.
func (n *Node) spawn(task func()) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.closed {
		n.tasks.Go(task)
	}
	return !n.closed
}

// Close refuses all that is being forwarded, and stops every shard.
func (n *Node) Close(ctx context.Context) error {
	n.mu.Lock()
	n.closed = true
	n.mu.Unlock()
	n.cancel()
	n.tasks.Wait()
	return n.Shards.Close(ctx)
}
