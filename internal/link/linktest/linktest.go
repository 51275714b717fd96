// Package linktest runs the nodes of a test on loopback, with real credentials and
// real gossip.
package linktest

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/pki"
)

// AnyPort is a free port on loopback.
const AnyPort = "127.0.0.1:0"

const (
	patience      = 20 * time.Second
	probeInterval = 300 * time.Millisecond
)

// Cluster is one authority, and the gossip of the nodes that have joined so far.
type Cluster struct {
	t     testing.TB
	dir   string
	seeds []string
}

// NewCluster returns a cluster with no nodes.
func NewCluster(t testing.TB) *Cluster {
	return &Cluster{t: t, dir: t.TempDir()}
}

// Credentials makes a node's credentials, or loads them if it has some.
func (c *Cluster) Credentials(node gossip.Node) *pki.Credentials {
	c.t.Helper()
	Must(c.t, pki.Init(c.dir, []pki.Node{{Name: node.Name, Role: node.Role}}))
	credentials, err := pki.Load(filepath.Join(c.dir, node.Name))
	Must(c.t, err)
	return credentials
}

// Join starts a node's gossip, with every earlier node as a seed.
func (c *Cluster) Join(self gossip.Node) *gossip.Cluster {
	c.t.Helper()
	cfg := gossip.Config{Self: self, Bind: AnyPort, Seeds: c.seeds, Credentials: c.Credentials(self), ProbeInterval: probeInterval}
	node, err := gossip.Join(c.t.Context(), cfg)
	Must(c.t, err)
	c.t.Cleanup(node.Close)
	c.seeds = append(c.seeds, node.Addr())
	return node
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Await returns once holds does, and ends the test if it never will.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	poll := time.NewTicker(2 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.After(patience); !holds(); {
		select {
		case <-poll.C:
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Receive returns a channel's next value, and ends the test if none comes.
func Receive[T any](t testing.TB, values <-chan T) T {
	t.Helper()
	select {
	case value := <-values:
		return value
	case <-time.After(patience):
		t.Fatalf("gave up waiting for a %T", *new(T))
		panic("unreachable")
	}
}
