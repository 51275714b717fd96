package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/internal/pki"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	region  = "east"
	anyPort = "127.0.0.1:0"
	// patience turns a hang into a failure.
	patience = 40 * time.Second
	// silence is longer than a real link's, since all nodes share a few processors.
	silence = 20 * time.Second
)

// fleet is one region's cores, and the edges that link to them. They end with the process:
// stopped in turn, the rest would spend minutes finding each one dead.
type fleet struct {
	settings
	out         io.Writer
	credentials string
	store       *pebblestore.Store
	traffic     *traffic

	cores []*coreNode // the first is everyone's seed
	live  []*edgeNode
}

type coreNode struct {
	*core.Clustered
	gossip *gossip.Cluster
}

func newFleet(s settings, dir string, out io.Writer) (_ *fleet, err error) {
	f := &fleet{settings: s, out: out, credentials: dir}
	if f.traffic, err = countTraffic(); err != nil {
		return nil, err
	}
	f.store, err = pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler)})
	return f, err
}

func (f *fleet) credentialsOf(node gossip.Node) (*pki.Credentials, error) {
	if err := pki.Init(f.credentials, []pki.Node{{Name: node.Name, Role: node.Role}}); err != nil {
		return nil, err
	}
	return pki.Load(filepath.Join(f.credentials, node.Name))
}

func (f *fleet) join(ctx context.Context, self gossip.Node, credentials *pki.Credentials) (link.Config, error) {
	config := gossip.Config{Self: self, Bind: anyPort, Credentials: credentials, ProbeInterval: f.slowed(time.Second)}
	if len(f.cores) > 0 {
		config.Seeds = []string{f.cores[0].gossip.Addr()}
	}
	members, err := gossip.Join(ctx, config)
	return link.Config{Gossip: members, Credentials: credentials, Silence: silence}, err
}

// startCore returns once the core serves.
func (f *fleet) startCore(ctx context.Context) error {
	self := gossip.Node{Name: fmt.Sprint("core-", len(f.cores)), Role: protocol.NodeCore, Region: region}
	credentials, err := f.credentialsOf(self)
	if err != nil {
		return err
	}
	listener, err := link.Listen(anyPort, credentials)
	if err != nil {
		return err
	}
	self.RelayAddr = listener.Addr().String()
	links, err := f.join(ctx, self, credentials)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	config := core.Config{Store: f.store, Logger: slog.New(slog.DiscardHandler)}
	running, err := core.Join(ctx, core.ClusterConfig{Config: config, HomeRegion: region, Links: links, Listener: listener})
	if err != nil {
		links.Gossip.Close()
		return err
	}
	f.cores = append(f.cores, &coreNode{running, links.Gossip})
	return nil
}

// everyNode reports whether something is true of each live node's gossip.
func (f *fleet) everyNode(holds func(*gossip.Cluster) bool) bool {
	return !slices.ContainsFunc(f.cores, func(c *coreNode) bool { return !holds(c.gossip) }) &&
		!slices.ContainsFunc(f.live, func(e *edgeNode) bool { return !holds(e.gossip) })
}

// agreed reports whether each node lists as many as there are, and each edge is linked to every core.
func (f *fleet) agreed() bool {
	return f.everyNode(func(g *gossip.Cluster) bool { return len(g.Members()) == len(f.cores)+len(f.live) }) &&
		!slices.ContainsFunc(f.live, func(e *edgeNode) bool { return e.uplink.Cores() != len(f.cores) })
}

// disagreement counts the edges by how many nodes they list, and by how many cores they are linked to.
func (f *fleet) disagreement() string {
	listing, linked := map[int]int{}, map[int]int{}
	for _, e := range f.live {
		listing[len(e.gossip.Members())]++
		linked[e.uplink.Cores()]++
	}
	return fmt.Sprintf("edges by the nodes that they list: %v; by their links: %v", listing, linked)
}

func (f *fleet) openSessions() (count int) {
	for _, e := range f.live {
		count += e.uplink.Sessions()
	}
	return count
}

// directoriesMatch reports whether each core can deliver to as many sessions as the edges have.
func (f *fleet) directoriesMatch(ctx context.Context) bool {
	matching, want := 0, f.openSessions()
	for _, node := range f.cores[0].Status(ctx).Nodes {
		if node.Role == protocol.NodeCore && node.Sessions == want {
			matching++
		}
	}
	return matching == len(f.cores)
}

func (f *fleet) slowed(d time.Duration) time.Duration { return d * time.Duration(f.slow) }

func (f *fleet) await(ctx context.Context, what string, holds func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, f.slowed(patience))
	defer cancel()
	if err := process.Poll(ctx, func() (bool, error) { return holds(), nil }); err != nil {
		return fmt.Errorf("wait until %s: %w", what, err)
	}
	return nil
}
