// Package region is a region as a whole, to work that concerns more than one channel:
// retention, tiering, exports and erasure. It is the same on a core and on a node that
// owns no shard.
package region

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

// Region is this node's region. Its fields are set before first use.
type Region struct {
	Name   string
	Shards int
	// Store is only read, but for its registry: a channel changes by a command to its owner.
	Store store.Store
	// Objects is nil if the region has no object storage.
	Objects    objectstore.Store
	Chat       *chat.Service
	Peers      peers.Peers
	Workspaces *workspace.Workspaces
	Jobs       *jobs.Queue
	// Ledger is nil if the region keeps none.
	Ledger *ledger.Ledger
	// Load is that of chat in this process, which long work yields to.
	Load   *overload.Gauge
	Now    func() time.Time
	Logger *slog.Logger
}

// Tenants returns the workspaces that have used a shard, each with its usage there.
func (r *Region) Tenants(ctx context.Context, shard int) (map[string]*store.Usage, error) {
	tenants := make(map[string]*store.Usage)
	err := history.EachRow(ctx, r.Store, store.ShardUsage(shard), func(row *store.Entry) (err error) {
		tenants[string(row.Name)], err = store.Decode[store.Usage](row.Value)
		return err
	})
	return tenants, err
}

// Channels returns the ids of all of a workspace's channels in a shard, deleted ones too, sorted.
func (r *Region) Channels(ctx context.Context, shard int, workspace string) (ids []string, _ error) {
	const page = 2000
	for rows := (store.RowRange{From: workspace + "\x00", Before: workspace + "\x01", Limit: page}); ; {
		entries, err := r.Store.ScanRows(ctx, store.ShardChannels(shard), rows)
		if err != nil {
			return nil, fmt.Errorf("list the channels of shard %d: %w", shard, err)
		}
		for _, entry := range entries {
			ids, rows.From = append(ids, store.ChannelNamed(entry.Name).ID), string(entry.Name)+"\x00"
		}
		if len(entries) < page {
			return ids, nil
		}
	}
}

// ChannelsOf returns the ids of the region's channels that a user is in, has been in, or
// has written in, sorted.
func (r *Region) ChannelsOf(ctx context.Context, workspace, user string) ([]string, error) {
	// Present ones come first, so that one left meanwhile is found twice rather than never.
	present, err := r.Store.ChannelsOf(ctx, workspace, user)
	if err == nil {
		err = r.Flush(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("list a user's channels: %w", err)
	}
	ids := make(map[string]bool)
	for _, id := range present {
		ids[id] = true
	}
	err = history.EachRow(ctx, r.Store, store.PastChannels(workspace, user), func(row *store.Entry) error {
		ids[string(row.Name)] = true
		return nil
	})
	return slices.Sorted(maps.Keys(ids)), err
}

// Views returns a view of each of some channels, in order, or fails by naming a region that
// did not answer. One of a channel that does not exist has no Info.
func (r *Region) Views(ctx context.Context, workspace string, ids []string) ([]*channel.View, error) {
	views, err := r.Chat.Backend.Views(ctx, workspace, ids, channel.Query{})
	if i := slices.IndexFunc(views, func(v *channel.View) bool { return v.Unreachable != nil }); err == nil && i >= 0 {
		err = channel.RegionsDown(views[i].Unreachable...)
	}
	return views, err
}

// NoChannel returns the refusal of a setting for a channel that has never existed.
func NoChannel(id string) error {
	return protocol.Errorf(protocol.CodeNotFound, "there is no channel with the id %q", id)
}
