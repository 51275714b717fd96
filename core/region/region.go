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
	"github.com/dunlin-im/dunlin/internal/telemetry"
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
	Ledger     ledger.Recorder
	// Load is that of chat in this process, which long work yields to.
	Load   *overload.Gauge
	Now    func() time.Time
	Logger *slog.Logger
	// Telemetry may be nil.
	Telemetry *telemetry.Node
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

// channelPage is how many of a shard's channels are listed at once.
const channelPage = 500

// EachChannels visits the ids of all of a workspace's channels, deleted ones too, in order
// and some at a time.
func (r *Region) EachChannels(ctx context.Context, workspace string, visit func(ids []string) error) error {
	shards := make([]int, r.Shards)
	for i := range shards {
		shards[i] = i
	}
	for rows := (store.RowRange{From: workspace + "\x00", Before: workspace + "\x01", Limit: channelPage}); ; {
		pages, err := chat.Each(ctx, shards, func(ctx context.Context, shard int) ([]*store.Entry, error) {
			return r.Store.ScanRows(ctx, store.ShardChannels(shard), rows)
		})
		if err != nil {
			return fmt.Errorf("list the workspace's channels: %w", err)
		}
		// The order is known only up to where the first of the full pages ends.
		known := rows.Before
		for _, page := range pages {
			if len(page) == channelPage {
				known = min(known, string(page[channelPage-1].Name)+"\x00")
			}
		}
		var ids []string
		for _, entry := range slices.Concat(pages...) {
			if string(entry.Name) < known {
				ids = append(ids, store.ChannelNamed(entry.Name).ID)
			}
		}
		slices.Sort(ids)
		if err := visit(ids); err != nil || known == rows.Before {
			return err
		}
		rows.From = known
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
