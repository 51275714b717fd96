package e2e

import (
	"net"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/edge/uplink"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

const home, abroad = "home", "abroad"

// clustered is two cores in one region and one in another, in this process.
type clustered struct {
	*server
	// storeOf returns a store for one core of a region.
	storeOf func(region string) store.Store
	cores   []*coreNode

	edgeGossip *gossip.Cluster
	uplink     *uplink.Uplink
}

// coreNode has a core while it is running.
type coreNode struct {
	name, region string
	gossip       *gossip.Cluster
	core         *core.Clustered
}

func clusterOn(s *server, storeOf func(region string) store.Store) deployment {
	s.regions = []string{home, abroad}
	return &clustered{server: s, storeOf: storeOf, cores: []*coreNode{{name: "a", region: home}, {name: "b", region: home}, {name: "c", region: abroad}}}
}

func clusterInMemory(s *server) deployment {
	stores := make(map[string]store.Store)
	for _, region := range []string{home, abroad} {
		opened := must(pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: s.logger}))(s.t)
		s.t.Cleanup(func() { check(s.t, opened.Close()) })
		stores[region] = opened
	}
	return clusterOn(s, func(region string) store.Store { return stores[region] })
}

func (c *clustered) join(self gossip.Node) link.Config {
	var seeds []string
	if c.edgeGossip != nil {
		seeds = append(seeds, c.edgeGossip.Addr())
	}
	for _, node := range c.cores {
		if node.core != nil {
			seeds = append(seeds, node.gossip.Addr())
		}
	}
	members := must(gossip.Join(bounded(c.t), gossip.Config{Self: self, Bind: "127.0.0.1:0", Seeds: seeds, Logger: c.logger}))(c.t)
	// Nothing here falls silent, but a busy test machine can make it seem so.
	return link.Config{Gossip: members, Logger: c.logger, Silence: 20 * time.Second}
}

func (c *clustered) startCore(node *coreNode) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(c.t)
	links := c.join(gossip.Node{Name: node.name, Role: protocol.NodeCore, Region: node.region, RelayAddr: listener.Addr().String()})
	config := core.ClusterConfig{Config: c.coreConfig(node.region, c.storeOf(node.region)), HomeRegion: home, Links: links, Listener: listener}
	config.Shards, config.Telemetry = 8, c.watcher(protocol.NodeCore, node.name, node.region)
	node.gossip, node.core = links.Gossip, must(core.Join(bounded(c.t), config))(c.t)
}

func (c *clustered) stopCore(node *coreNode, farewell func(*gossip.Cluster)) {
	if node.core != nil {
		check(c.t, node.core.Close(stopping(c.t)))
		farewell(node.gossip)
		node.core = nil
	}
}

func (c *clustered) start() relay.Connector {
	for _, node := range c.cores {
		c.startCore(node)
	}
	links := c.join(gossip.Node{Name: "edge", Role: protocol.NodeEdge, Region: home})
	c.edgeGossip, c.uplink = links.Gossip, uplink.New(uplink.Config{Link: links, Telemetry: c.watcher(protocol.NodeEdge, edgeNode, home)})
	return c.uplink
}

func (c *clustered) tieringNode(name string) (*region.Region, func()) {
	links := c.join(gossip.Node{Name: "tiering-" + name, Role: protocol.NodeTiering, Region: name})
	config := c.roleIn(name).core
	config.Telemetry = c.watcher(protocol.NodeTiering, "tiering-"+name, name)
	node := must(core.JoinAsCaller(bounded(c.t), config, links))(c.t)
	eventually(c.t, "the tiering node is linked to the cores", func() bool { return node.Cores() == c.uplink.Cores() })
	return node.Region(), func() {
		check(c.t, node.Close(stopping(c.t)))
		links.Gossip.Close()
	}
}

// settled reports whether every running core is linked to the edge and to the
// others, and each shard is served.
func (c *clustered) settled() bool {
	running := 0
	for _, node := range c.cores {
		if node.core != nil {
			running++
		}
	}
	if c.uplink.Cores() != running {
		return false
	}
	for _, node := range c.cores {
		if node.core == nil {
			continue
		}
		status, owners := node.core.Status(bounded(c.t)), make(map[string]bool)
		for _, shard := range status.Shards {
			owners[shard.Owner] = true
		}
		if owners[""] || len(owners) != running {
			return false
		}
	}
	return true
}

func (c *clustered) stop() {
	c.uplink.Close()
	for _, node := range c.cores {
		c.stopCore(node, (*gossip.Cluster).Close)
	}
	c.edgeGossip.Close()
	c.edgeGossip = nil
}
