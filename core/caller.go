package core

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/cluster"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/internal/retry"
)

const deploymentPoll = 200 * time.Millisecond

// Caller is a node of a cluster that reads its region's store and calls the cores, and is
// not one of them. The tiering role works through it. Its chat service has no People and no
// Screens, so it gives channels commands, and serves no user.
type Caller struct {
	coreLinks
	region *region.Region
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

// JoinAsCaller links to the cores. Of the features' settings it uses only the objects. It
// waits until some core has set the region's store up, since that fixes its shards and home.
func JoinAsCaller(ctx context.Context, config Config, links link.Config) (*Caller, error) {
	self := links.Gossip.Self()
	deployment, err := awaitDeployment(ctx, config, self.Region)
	if err == nil {
		err = checkRestored(ctx, config.Store)
	}
	if err != nil {
		return nil, err
	}
	shards := config.shardsOf(deployment, 0)
	node := cluster.New(cluster.Config{Name: self.Name, Region: self.Region, HomeRegion: deployment.HomeRegion, Shards: shards, CallerOnly: true, Logger: config.Logger})
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &Caller{coreLinks: coreLinks{node, links.Gossip, link.NewMesh(links, nil)}, cancel: cancel}
	spawn := func(task func(context.Context)) { c.tasks.Go(func() { task(running) }) }

	parts := leaves{shards: shards, backend: node, peers: node, workspaces: node.Workspaces}
	c.region = parts.newRegion(config, parts.newChat(config, spawn))
	c.region.Chat.Copies = []chat.Copies{region.CopiesOnCores{Region: c.region}}
	spawn(func(ctx context.Context) { c.watchCores(ctx, func() {}) })
	briefly(ctx, c.awaitCores)
	c.measure(config)
	return c, nil
}

func awaitDeployment(ctx context.Context, config Config, region string) (*store.Deployment, error) {
	for first := true; ctx.Err() == nil; first = false {
		stored, err := config.Store.Get(ctx, store.DeploymentName())
		if err == nil && stored != nil {
			return decodeDeployment(stored, region, anyHome)
		}
		if first {
			config.Logger.Info("waiting for a core to set up the region's keyspace", "region", region, "error", err)
		}
		retry.Sleep(ctx, deploymentPoll, nil)
	}
	return nil, fmt.Errorf("wait for a core to set up the keyspace of region %s: %w", region, ctx.Err())
}

// Region is what the tiering role works through.
func (c *Caller) Region() *region.Region { return c.region }

// Cores returns how many cores it is linked to.
func (c *Caller) Cores() int { return len(c.mesh.Cores()) }

// Close drops the links, once nothing uses the region.
func (c *Caller) Close(ctx context.Context) error {
	c.cancel()
	err := c.node.Close(ctx)
	c.tasks.Wait()
	c.mesh.Close()
	return err
}
