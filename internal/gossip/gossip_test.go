package gossip_test

import (
	"bytes"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/link/linktest"
	"github.com/dunlin-im/dunlin/protocol"
)

func core(name string) gossip.Node {
	return gossip.Node{Name: name, Role: protocol.NodeCore, Region: "eu"}
}

func config(cluster *linktest.Cluster, name, bind string, seeds ...string) gossip.Config {
	return gossip.Config{Self: core(name), Bind: bind, Seeds: seeds, Credentials: cluster.Credentials(core(name)), ProbeInterval: 100 * time.Millisecond}
}

func join(t *testing.T, cfg gossip.Config) *gossip.Cluster {
	t.Helper()
	node, err := gossip.Join(t.Context(), cfg)
	linktest.Must(t, err)
	t.Cleanup(node.Close)
	return node
}

func sees(observer, node *gossip.Cluster) bool {
	seen, _ := observer.Member(node.Self().Name)
	return seen.Incarnation == node.Self().Incarnation
}

func awaitMeeting(t *testing.T, a, b *gossip.Cluster) {
	t.Helper()
	linktest.Await(t, "two nodes see each other", func() bool { return sees(a, b) && sees(b, a) })
}

func TestDetailsAndEventsSpread(t *testing.T) {
	t.Parallel()
	cluster := linktest.NewCluster(t)
	watcher := cluster.Join(core("core-1"))
	edge := cluster.Join(gossip.Node{Name: "edge-1", Role: protocol.NodeEdge, Region: "us"})
	hash := protocol.CertificateHash{Algorithm: protocol.HashSHA256, Value: bytes.Repeat([]byte{0xff}, 32)}
	changed := watcher.Changed()
	for version := range uint64(1000) {
		edge.Update(func(n *gossip.Node) { n.TableVersion = version })
	}
	edge.Update(func(n *gossip.Node) {
		n.Draining, n.Sessions = true, 7
		n.Edge = protocol.Edge{
			Name: "edge-1", Region: "us", URL: "https://edge-1.example", WebSocketURL: "wss://edge-1.example/connect",
			WebTransportURL: "https://edge-1.example/connect", CertificateHashes: []protocol.CertificateHash{hash, hash},
		}
	})
	linktest.Await(t, "the last update arrives", func() bool {
		seen, _ := watcher.Member("edge-1")
		return reflect.DeepEqual(seen, edge.Self())
	})
	linktest.Receive(t, changed)

	largest := gossip.Event{Name: "e", Payload: make([]byte, gossip.MaxEventBytes-1)}
	linktest.Must(t, edge.Broadcast(largest))
	if got := linktest.Receive(t, watcher.Events()); !reflect.DeepEqual(got, largest) {
		t.Errorf("got the event %q of %d bytes", got.Name, len(got.Payload))
	}
	edge.Leave()
	linktest.Await(t, "the edge is gone", func() bool { return len(watcher.Members()) == 1 })
}

func TestRestartedNodeIsSeenAtItsNewAddress(t *testing.T) {
	t.Parallel()
	cluster := linktest.NewCluster(t)
	watcher, first := cluster.Join(core("core-1")), cluster.Join(core("core-2"))
	awaitMeeting(t, watcher, first)
	first.Close()
	awaitMeeting(t, watcher, cluster.Join(core("core-2")))
	if members := watcher.Members(); len(members) != 2 {
		t.Errorf("members = %+v", members)
	}
}

func TestSeedThatIsDownIsRetried(t *testing.T) {
	t.Parallel()
	cluster := linktest.NewCluster(t)
	seed := join(t, config(cluster, "seed", linktest.AnyPort))
	seed.Close()
	early := join(t, config(cluster, "early", linktest.AnyPort, seed.Addr()))
	for _, stop := range []func(*gossip.Cluster){(*gossip.Cluster).Leave, (*gossip.Cluster).Close, (*gossip.Cluster).Close} {
		seed = join(t, config(cluster, "seed", seed.Addr()))
		awaitMeeting(t, early, seed)
		stop(seed)
	}
}

func TestPartitionHealsWithoutSeeds(t *testing.T) {
	t.Parallel()
	cluster := linktest.NewCluster(t)
	var muted atomic.Bool
	var nodes []*gossip.Cluster
	for _, name := range []string{"a", "b"} {
		node, err := gossip.StartMutable(config(cluster, name, linktest.AnyPort), &muted)
		linktest.Must(t, err)
		t.Cleanup(node.Close)
		nodes = append(nodes, node)
	}
	a, b := nodes[0], nodes[1]
	linktest.Must(t, a.JoinOnce(b.Addr()))
	awaitMeeting(t, a, b)
	muted.Store(true)
	linktest.Await(t, "each finds the other dead", func() bool { return !sees(a, b) && !sees(b, a) })
	muted.Store(false)
	awaitMeeting(t, a, b)
}

func TestAnotherKeyCannotJoin(t *testing.T) {
	t.Parallel()
	ours := linktest.NewCluster(t).Join(core("core-1"))
	plain := gossip.Config{Self: core("plain"), Bind: linktest.AnyPort}
	for _, cfg := range []gossip.Config{config(linktest.NewCluster(t), "stranger", linktest.AnyPort), plain} {
		if err := join(t, cfg).JoinOnce(ours.Addr()); err == nil || len(ours.Members()) != 1 {
			t.Errorf("%s joined: %v, %+v", cfg.Self.Name, err, ours.Members())
		}
	}
}

func TestConfigIsCheckedBeforeBinding(t *testing.T) {
	const beyond = "192.0.2.1:7946"
	others := linktest.NewCluster(t).Credentials(core("other"))
	for name, spoil := range map[string]func(*gossip.Config){
		"plaintext bind":             func(c *gossip.Config) { c.Bind = ":7946" },
		"plaintext advertise":        func(c *gossip.Config) { c.Advertise = beyond },
		"plaintext seed":             func(c *gossip.Config) { c.Seeds = []string{beyond} },
		"plaintext relay address":    func(c *gossip.Config) { c.Self.RelayAddr = beyond },
		"another node's credentials": func(c *gossip.Config) { c.Credentials = others },
	} {
		cfg := gossip.Config{Self: core("core-1"), Bind: linktest.AnyPort}
		linktest.Must(t, cfg.Validate())
		if spoil(&cfg); cfg.Validate() == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}
