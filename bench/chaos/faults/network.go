package faults

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/netfault"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
)

// link is the way from one process to another, by their names.
type link struct{ from, to string }

// Network is a proxy before every gossip port, every core's relay port and every Cassandra
// node's port for clients.
type Network struct {
	dir   string
	stops []func()
	// cassandraNodes counts those that have a proxy.
	cassandraNodes int

	mu sync.RWMutex // guards the fields below
	// gossipers names each node by the address that its datagrams come from.
	gossipers  map[string]string
	conditions map[link]netfault.Condition
	// losses counts the times that streams were reset, and lastLoss has the latest for a link.
	losses   int
	lastLoss map[link]int
	err      error
}

// Install returns the network of the cluster that options will start.
func Install(options *launcher.Options) *Network {
	n := &Network{dir: options.Dir, gossipers: map[string]string{}, conditions: map[link]netfault.Condition{}, lastLoss: map[link]int{}}
	options.Configure, options.Cassandra.Advertise = n.addNode, n.addCassandra
	return n
}

func (n *Network) addNode(node *launcher.Node) {
	n.change(func() { n.gossipers[node.Gossip] = node.Name })
	ports, err := process.FreePorts(2, process.Loopback)
	if n.fail(err); err != nil {
		return
	}
	node.GossipAdvertise = n.forward(process.Address(process.Loopback, ports[0]), node.Gossip, node.Name)
	if node.Role == protocol.NodeCore {
		node.Advertise = n.forward(process.Address(process.Loopback, ports[1]), node.Listen, node.Name)
	}
}

// addCassandra uses another loopback address, since drivers take one port for all nodes.
func (n *Network) addCassandra(address string) (host string) {
	n.cassandraNodes++
	host = fmt.Sprint("127.0.1.", n.cassandraNodes)
	port := netip.MustParseAddrPort(address).Port()
	n.forward(net.JoinHostPort(host, fmt.Sprint(port)), address, fmt.Sprint("cassandra-", n.cassandraNodes))
	return host
}

func (n *Network) forward(address, target, name string) string {
	stop, err := netfault.Forward(address, target, func(path netfault.Path) netfault.Hop { return n.route(path, name) })
	if n.fail(err); err == nil {
		n.stops = append(n.stops, stop)
	}
	return address
}

// route finds out whose a stream is only once that matters. It takes a search of the
// system's tables, which would slow every handshake.
func (n *Network) route(path netfault.Path, target string) netfault.Hop {
	n.mu.RLock()
	defer n.mu.RUnlock()
	opened, gossiper := n.losses, n.gossipers[path.Source.String()]
	source := sync.OnceValue(func() string {
		if !path.Stream {
			return gossiper
		}
		name, err := netfault.Sender(n.dir, path)
		n.fail(err)
		return name
	})
	return func(way netfault.Direction) netfault.Condition {
		n.mu.RLock()
		whole := len(n.conditions) == 0 && n.losses == opened
		n.mu.RUnlock()
		if whole {
			return netfault.Condition{}
		}
		crossed := link{source(), target}
		if way == netfault.ToSource {
			crossed = link{target, source()}
		}
		n.mu.RLock()
		defer n.mu.RUnlock()
		condition := n.conditions[crossed]
		condition.Reset = path.Stream && n.lastLoss[crossed] > opened
		return condition
	}
}

// impair sets what happens to all that goes from some processes to others.
func (n *Network) impair(from, to []string, condition netfault.Condition) {
	n.change(func() {
		for _, source := range from {
			for _, target := range to {
				n.conditions[link{source, target}] = condition
			}
		}
	})
}

// mend makes every link whole. What the impaired ones had stalled arrives late, unless lose is set.
func (n *Network) mend(lose bool) {
	n.change(func() {
		if lose && len(n.conditions) > 0 {
			n.losses++
			for impaired := range n.conditions {
				n.lastLoss[impaired] = n.losses
			}
		}
		clear(n.conditions)
	})
}

func (n *Network) fail(err error) {
	if err != nil {
		n.change(func() { n.err = errors.Join(n.err, err) })
	}
}

func (n *Network) change(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
}

// Close stops the proxies, and returns what went wrong with any.
func (n *Network) Close() error {
	for _, stop := range n.stops {
		stop()
	}
	return n.err
}
