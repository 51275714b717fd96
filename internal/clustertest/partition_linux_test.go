//go:build cluster

package clustertest

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/netfault"
	"github.com/dunlin-im/dunlin/protocol"
)

// partition puts a proxy before every gossip and relay port, and can cut all that passes
// between regions while each side keeps running.
type partition struct {
	t   *testing.T
	dir string
	cut atomic.Bool
	// resets counts the times that every stream between regions was reset.
	resets atomic.Int64

	mu    sync.Mutex // guards nodes
	nodes []endpoint
}

type endpoint struct{ name, region, gossip string }

func (p *partition) install(options *launcher.Options) {
	p.dir = options.Dir
	options.Configure = func(node *launcher.Node) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.nodes = append(p.nodes, endpoint{node.Name, node.Region, node.Gossip})
		route := func(from netfault.Path) netfault.Hop {
			region := p.regionOf(from)
			if region == "" {
				return nil
			}
			resets := p.resets.Load()
			return func(netfault.Direction) netfault.Condition {
				if region == node.Region {
					return netfault.Condition{}
				}
				return netfault.Condition{Cut: p.cut.Load(), Reset: from.Stream && p.resets.Load() != resets}
			}
		}
		node.GossipAdvertise = startProxy(p.t, node.Gossip, route)
		if node.Role == protocol.NodeCore {
			node.Advertise = startProxy(p.t, node.Listen, route)
		}
	}
}

// regionOf returns "" if no node has that socket any more.
func (p *partition) regionOf(from netfault.Path) string {
	sender := ""
	if from.Stream {
		var err error
		if sender, err = netfault.Sender(p.dir, from); err != nil {
			p.t.Error(err)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, node := range p.nodes {
		if node.name == sender || !from.Stream && node.gossip == from.Source.String() {
			return node.region
		}
	}
	return ""
}
