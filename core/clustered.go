package core

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/cluster"
	"github.com/dunlin-im/dunlin/core/edges"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

const (
	// clusterProjectDelay is long because each row written costs a round trip. A
	// successor replays at most this much of a journal.
	clusterProjectDelay = 4 * time.Second
	// clusterGather is about a round trip to a sender on a loaded cluster.
	clusterGather = 15 * time.Millisecond
	// settleTimeout bounds each wait for other nodes as a core starts or stops.
	settleTimeout = 3 * time.Second
	// tablesTimeout bounds the further wait for tables that are on their way. Millions of
	// sessions take longer than settleTimeout.
	tablesTimeout = 5 * time.Minute
)

// ClusterConfig configures [Join].
type ClusterConfig struct {
	Config
	// HomeRegion is where workspaces start. It is the same on every core.
	HomeRegion string
	// Links has the gossip that says who this core is.
	Links link.Config
	// Listener is the port that gossip advertises. Join closes it, even if it fails.
	Listener net.Listener
}

// Clustered is a core that shares its region's store with others, for edges elsewhere.
type Clustered struct {
	coreLinks
	config ClusterConfig
	self   gossip.Node
	front  *front
	server *link.Server
	edges  *edges.Edges
	epoch  atomic.Pointer[string]
	// storeFailure is the outcome of the latest probe, if there has been one.
	storeFailure atomic.Pointer[error]

	stopWatching context.CancelFunc
	watching     sync.WaitGroup
	stopProbing  func() // and waits, so that nothing else then sets the state
}

// Join links to the cluster's other nodes, and returns once it is taking its share
// of the region's shards.
func Join(ctx context.Context, config ClusterConfig) (*Clustered, error) {
	c := &Clustered{config: config, self: config.Links.Gossip.Self(), stopProbing: func() {}}
	if err := checkRestored(ctx, config.Store); err != nil {
		return nil, errors.Join(err, config.Listener.Close())
	}
	shards, _, err := config.newShards(ctx, c.self.Region, config.HomeRegion, clusterProjectDelay)
	if err != nil {
		return nil, errors.Join(err, config.Listener.Close())
	}
	c.server = link.NewServer(config.Links, shards.Count())
	c.edges = edges.New(c.server, forEdges{c})
	shards.OnUnannounced, shards.Gather = c.edges.ResyncAll, clusterGather
	c.node = cluster.New(cluster.Config{
		Name: c.self.Name, Region: c.self.Region, HomeRegion: config.HomeRegion, Shards: shards, Flush: c.edges.Flush, Logger: config.Logger,
	})
	if c.front, err = newFront(ctx, config.Config, leaves{shards, c.node, c.node, c.node.Workspaces, c.Status, c.clusterEpoch, c.self.Name}); err != nil {
		return nil, errors.Join(err, c.node.Close(ctx), config.Listener.Close())
	}
	c.server.Serve(config.Listener, func(r *link.Request) { c.node.Answer(r.Context(), uint32(r.Method), r.Body, r.Reply) }, c.edges)
	c.members, c.mesh = config.Links.Gossip, link.NewMesh(config.Links, nil)
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	c.stopWatching = stop
	c.watching.Go(func() { c.watchCores(watching, func() { c.learnEpoch(watching) }) })

	// Serving before these are in would take shards only to give them back, and would
	// make the edges that it missed resync.
	briefly(ctx, c.awaitCores)
	briefly(ctx, c.edges.AwaitTables)
	loading, cancel := context.WithTimeout(ctx, tablesTimeout)
	defer cancel()
	_ = c.edges.AwaitLinkedTables(loading)
	if err := c.checkOtherRegions(ctx); err != nil {
		return nil, errors.Join(err, c.Close(context.WithoutCancel(ctx)))
	}
	c.setState(protocol.NodeServing)
	c.measure(config.Telemetry)
	var prober sync.WaitGroup
	probing, stop := context.WithCancel(watching)
	prober.Go(func() { c.watchStore(probing) })
	c.stopProbing = func() {
		stop()
		prober.Wait()
	}
	return c, nil
}

// briefly gives wait a limited time, after which the caller carries on regardless.
func briefly(ctx context.Context, wait func(context.Context) error) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	_ = wait(ctx)
}

func (c *Clustered) setState(state protocol.NodeState) {
	c.server.SetState(state)
	c.node.SetServing(state == protocol.NodeServing)
	c.config.Links.Gossip.Update(func(self *gossip.Node) { self.Draining = state == protocol.NodeDraining })
}

// Close hands this core's shards and sessions to the others, and stops it. If it
// returns an error, the store may still be in use.
func (c *Clustered) Close(ctx context.Context) error {
	c.stopProbing()
	// A region's last core needs its shards to finish the frames in progress.
	c.node.SetServing(c.server.State() == protocol.NodeServing && !c.node.HasSuccessor())
	briefly(ctx, c.edges.Drain)
	c.setState(protocol.NodeDraining)
	err := errors.Join(c.node.AwaitHandover(ctx), c.edges.Close(ctx), c.node.Close(ctx))
	c.front.stop()
	c.stopWatching()
	c.watching.Wait()
	c.mesh.Close()
	if err != nil {
		return err
	}
	return c.front.release()
}

// learnEpoch does so early, so that it is at hand if the home region later goes down.
func (c *Clustered) learnEpoch(ctx context.Context) {
	if c.epoch.Load() == nil && c.node.Serving(c.config.HomeRegion) {
		c.watching.Go(func() { _, _ = c.clusterEpoch(ctx) })
	}
}

// checkOtherRegions refuses to join regions that start their workspaces elsewhere,
// since each workspace would then have two homes.
func (c *Clustered) checkOtherRegions(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	checked := map[string]bool{c.self.Region: true}
	for _, core := range c.mesh.Cores() {
		if checked[core.Region] {
			continue
		}
		checked[core.Region] = true
		if stored, _ := c.node.RegistryIn(core.Region).Get(ctx, store.DeploymentName()); stored != nil {
			if _, err := decodeDeployment(stored, core.Region, c.config.HomeRegion); err != nil {
				return err
			}
		}
	}
	return nil
}

// clusterEpoch returns the home region's epoch, of which each region keeps a copy.
func (c *Clustered) clusterEpoch(ctx context.Context) (string, error) {
	if known := c.epoch.Load(); known != nil {
		return *known, nil
	}
	home := c.config.HomeRegion
	epoch, err := getOrFix(ctx, c.config.Store, epochCopyName(), func() ([]byte, error) {
		stored, err := c.node.RegistryIn(home).Get(ctx, store.DeploymentName())
		if err != nil {
			return nil, err
		}
		deployment, err := decodeDeployment(stored, home, home)
		return []byte(deployment.GetEpoch()), err
	})
	if err != nil {
		return "", fmt.Errorf("learn the cluster's epoch: %w", err)
	}
	c.epoch.Store(new(string(epoch)))
	return string(epoch), nil
}

// forEdges is an [edges.Core].
type forEdges struct{ *Clustered }

func (c forEdges) Attach(name string, incarnation uint64, edge relay.Host) edges.Sessions {
	return c.front.sockets.Connect(name, incarnation, edge)
}

func (c forEdges) Admit(ctx context.Context, applicant relay.Applicant) (epoch string, regions []string, err error) {
	return c.front.sockets.Admit(ctx, applicant)
}

func (c forEdges) ServeREST(w http.ResponseWriter, r *http.Request, caller protocol.Bearer) {
	c.front.api.ServeREST(w, r, caller)
}
