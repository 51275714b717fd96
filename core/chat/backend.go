package chat

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
)

// Backend reaches a workspace's channels: in this process, or wherever in a cluster
// each is stored and owned.
type Backend interface {
	// Submit and Views are those of [shard.Set]. A view is Unreachable if its region
	// did not answer.
	Submit(requests ...*shard.Request) error
	Views(ctx context.Context, workspace string, ids []string, query channel.Query) ([]*channel.View, error)
	// Place fixes the region of a channel that is about to be created, unless that is
	// fixed already. An empty region is the workspace's home.
	Place(ctx context.Context, id store.ChannelID, region string) error
	// ChannelsOf returns the ids of a user's channels, and the regions that did not answer.
	ChannelsOf(ctx context.Context, workspace, user string) (ids, missing []string, err error)
	// Members is that of [store.Channels].
	Members(ctx context.Context, id store.ChannelID, after string, limit int) ([]*store.Member, error)
	// PublicChannels is that of the package history, from every region, in any order.
	PublicChannels(ctx context.Context, workspace, query, after string, limit int) (ids, missing []string, err error)
	// HistoryIn and RegistryIn are those of the region that a view names.
	HistoryIn(region string) store.Tiers
	RegistryIn(region string) store.Registry
	// Registry is that of each workspace's home.
	store.Registry
}

// parallelReads bounds one request's reads in flight. In a cluster each is a round trip.
const parallelReads = 32

// Each calls read for every item, side by side, and returns the results in order.
func Each[In, Out any](ctx context.Context, items []In, read func(context.Context, In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	reading, ctx := errgroup.WithContext(ctx)
	for first := range min(len(items), parallelReads) {
		reading.Go(func() (err error) {
			for i := first; i < len(items) && err == nil; i += parallelReads {
				results[i], err = read(ctx, items[i])
			}
			return err
		})
	}
	return results, reading.Wait()
}

// union returns the strings of both, sorted and once each, changing neither.
func union(a, b []string) []string {
	if len(b) == 0 {
		return a
	}
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}
