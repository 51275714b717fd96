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
		name := store.RecordName{Workspace: r.Workspace, Group: r.Group, Name: r.Name}
		out = new(Record)
		switch number {
		case methodGetRecord:
			out.Value, err = n.Shards.Store.Get(ctx, name)
		case methodSwapRecord:
			out.Value, err = n.Shards.Store.Swap(ctx, name, r.Old, r.Value)
		case methodPutRecord:
			err = n.Shards.Store.Put(ctx, name, r.Value)
		case methodListRecords:
			out.Entries, err = n.Shards.Store.List(ctx, name, int(r.Limit))
		case methodAdopt:
			err = n.Workspaces.Adopt(ctx, r.Workspace, r.Value)
		}
		return out, err
	}}
}

// regionRegistry is the registry of a region, or without one of each record's
// workspace's home.
type regionRegistry struct {
	node   *Node
	region string
}

// RegistryIn implements workspace.Regions.
func (n *Node) RegistryIn(region string) store.Registry { return regionRegistry{n, region} }

func (r regionRegistry) Get(ctx context.Context, name store.RecordName) ([]byte, error) {
	out, err := r.call(ctx, methodGetRecord, name, new(Record))
	return out.GetValue(), err
}

func (r regionRegistry) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	out, err := r.call(ctx, methodSwapRecord, name, &Record{Old: old, Value: value})
	return out.GetValue(), err
}

func (r regionRegistry) Put(ctx context.Context, name store.RecordName, value []byte) error {
	_, err := r.call(ctx, methodPutRecord, name, &Record{Value: value})
	return err
}

func (r regionRegistry) List(ctx context.Context, after store.RecordName, limit int) ([]*store.Entry, error) {
	out, err := r.call(ctx, methodListRecords, after, &Record{Limit: int64(limit)})
	return out.GetEntries(), err
}

func (r regionRegistry) call(ctx context.Context, number uint32, name store.RecordName, record *Record) (*Record, error) {
	if r.region == "" {
		tenant, err := r.node.tenant(ctx, name.Workspace)
		if err != nil {
			return nil, err
		}
		r.region = tenant.Record().Placement.Home
	}
	record.Workspace, record.Group, record.Name = name.Workspace, name.Group, name.Name
	return inRegion(ctx, r.node, r.region, store.ChannelID{Workspace: name.Workspace, ID: name.Group}, recordMethod(number), record)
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
