package core

import (
	"context"
	"errors"
	"slices"

	"github.com/dunlin-im/dunlin/core/cluster"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
)

// coreLinks are a node's links to the cores.
type coreLinks struct {
	node    *cluster.Node
	members *gossip.Cluster
	mesh    *link.Mesh
}

// watchCores keeps the node's topology in step with the links, until ctx ends.
func (c *coreLinks) watchCores(ctx context.Context, afterEach func()) {
	for {
		changed := c.mesh.Changed()
		c.publishPeers()
		afterEach()
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (c *coreLinks) publishPeers() {
	c.node.SetPeers(func() (peers []*cluster.Peer) {
		for _, core := range c.mesh.Cores() {
			call := func(ctx context.Context, method uint32, body []byte) ([]byte, error) {
				reply, err := core.Call(ctx, link.Method(method), body)
				if errors.Is(err, link.ErrDown) {
					return nil, cluster.ErrNoAnswer
				}
				return reply, err
			}
			peers = append(peers, &cluster.Peer{Name: core.Name, Region: core.Region, Shards: core.Shards, Serving: core.State == protocol.NodeServing, Call: call})
		}
		return peers
	})
}

func (c *coreLinks) linked(name string) (link.Core, bool) {
	cores := c.mesh.Cores()
	if i := slices.IndexFunc(cores, func(core link.Core) bool { return core.Name == name }); i >= 0 {
		return cores[i], true
	}
	return link.Core{}, false
}

// awaitCores returns once every core that gossip lists is linked.
func (c *coreLinks) awaitCores(ctx context.Context) error {
	defer c.publishPeers()
	for {
		linksChanged, membersChanged := c.mesh.Changed(), c.members.Changed()
		if !slices.ContainsFunc(c.members.Members(), func(member gossip.Node) bool {
			_, linked := c.linked(member.Name)
			return member.Role == protocol.NodeCore && member.Name != c.node.Name && !linked
		}) {
			return nil
		}
		select {
		case <-linksChanged:
		case <-membersChanged:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
