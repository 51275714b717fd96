package cluster

import (
	"context"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
)

const (
	// refreshInterval is the longest that a core goes on with a workspace's old record.
	refreshInterval = 30 * time.Second
	// refreshPause keeps a flurry of changes in the topology from causing one of reads.
	refreshPause = time.Second
)

func recordMethod(number uint32) method[Record, Record] {
	return method[Record, Record]{number, func(ctx context.Context, n *Node, r *Record) (out *Record, err error) {
		name := store.RecordName{Workspace: r.Workspace, Name: r.Name}
		out = new(Record)
		switch number {
		case methodGetRecord:
			out.Value, err = n.Shards.Store.Get(ctx, name)
		case methodSwapRecord:
			out.Value, err = n.Shards.Store.Swap(ctx, name, r.Old, r.Value)
		case methodAdopt:
			err = n.Workspaces.Adopt(ctx, r.Workspace, r.Value)
		}
		return out, err
	}}
}

// regionRegistry is one region's registry.
type regionRegistry struct {
	node   *Node
	region string
}

// RegistryIn implements workspace.Regions.
func (n *Node) RegistryIn(region string) store.Registry { return regionRegistry{n, region} }

func (r regionRegistry) Get(ctx context.Context, name store.RecordName) ([]byte, error) {
	return r.call(ctx, methodGetRecord, &Record{Workspace: name.Workspace, Name: name.Name})
}

func (r regionRegistry) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	return r.call(ctx, methodSwapRecord, &Record{Workspace: name.Workspace, Name: name.Name, Old: old, Value: value})
}

func (r regionRegistry) call(ctx context.Context, number uint32, record *Record) ([]byte, error) {
	out, err := inRegion(ctx, r.node, r.region, store.ChannelID{Workspace: record.Workspace, ID: record.Name}, recordMethod(number), record)
	return out.GetValue(), err
}

func (n *Node) homeRegistry(ctx context.Context, workspace string) (store.Registry, error) {
	tenant, err := n.Workspaces.Get(ctx, workspace)
	if err != nil {
		return nil, err
	}
	return n.RegistryIn(tenant.Record().Placement.Home), nil
}

// Get implements [store.Registry] on the home of the record's workspace.
func (n *Node) Get(ctx context.Context, name store.RecordName) ([]byte, error) {
	home, err := n.homeRegistry(ctx, name.Workspace)
	if err != nil {
		return nil, err
	}
	return home.Get(ctx, name)
}

// Swap implements [store.Registry] on the home of the record's workspace.
func (n *Node) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	home, err := n.homeRegistry(ctx, name.Workspace)
	if err != nil {
		return nil, err
	}
	return home.Swap(ctx, name, old, value)
}

// Serving implements workspace.Regions.
func (n *Node) Serving(region string) bool { return n.topology.Load().owners[region] != nil }

// Announce implements workspace.Regions. A core that is not reached catches up by itself.
func (n *Node) Announce(id string, record []byte) {
	ctx, cancel := context.WithTimeout(n.ctx, callTimeout)
	defer cancel()
	n.eachPeer(func(peer *Peer) {
		if _, err := call(ctx, n, peer, recordMethod(methodAdopt), &Record{Workspace: id, Value: record}); err != nil {
			n.Logger.Warn("cannot tell a core of a workspace's change", "core", peer.Name, "workspace", id, "error", err)
		}
	})
}

// keepWorkspacesFresh reads the cached workspaces again now and then, and whenever
// cores come or go, which is when an announcement is likeliest to have been missed.
func (n *Node) keepWorkspacesFresh() {
	for n.ctx.Err() == nil {
		replaced := n.topology.Load().replaced
		if n.Workspaces.Refresh(n.ctx) == nil {
			select {
			case <-replaced:
			case <-time.After(refreshInterval):
			case <-n.ctx.Done():
			}
		}
		select {
		case <-time.After(refreshPause):
		case <-n.ctx.Done():
		}
	}
}
