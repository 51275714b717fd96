package cluster

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/store"
)

// parallelLookups bounds one call's reads in flight.
const parallelLookups = 32

// readMethod reads this region's store, which any of its cores can do: what only an
// owner knows comes in a view.
func readMethod(number uint32) method[Read, Rows] {
	return method[Read, Rows]{number, func(ctx context.Context, n *Node, r *Read) (rows *Rows, err error) {
		from, id := n.Shards.Store, r.Channel.channelID()
		rows = new(Rows)
		switch number {
		case methodChannelsOf:
			rows.Ids, err = from.ChannelsOf(ctx, id.Workspace, r.User)
		case methodExisting:
			rows.Ids, err = existing(ctx, from, id.Workspace, r.Ids)
		case methodMembers:
			rows.Members, err = from.Members(ctx, id, r.User, int(r.Limit))
		case methodBucketOf:
			rows.Bucket, err = from.BucketOf(ctx, id, r.From)
		case methodSeqAt:
			rows.Number, err = from.SeqAt(ctx, id, r.Ts)
		case methodEvents:
			rows.Events, err = from.Events(ctx, id, r.Bucket, store.Range{
				From: r.From, Through: r.Through, Limit: int(r.Limit), MaxBytes: int(r.MaxBytes), Descending: r.Descending, MessagesOnly: r.MessagesOnly,
			})
		case methodCountMentions:
			rows.Number, err = from.CountMentions(ctx, id, r.User, r.From, r.Through)
		}
		return rows, err
	}}
}

// existing returns those of ids that are stored. A channel is, before its creation
// is acknowledged.
func existing(ctx context.Context, in store.Channels, workspace string, ids []string) ([]string, error) {
	found := make([]string, len(ids))
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(parallelLookups)
	for i, id := range ids {
		reading.Go(func() error {
			info, _, err := in.Channel(ctx, store.ChannelID{Workspace: workspace, ID: id})
			if info != nil {
				found[i] = id
			}
			return err
		})
	}
	err := reading.Wait()
	return slices.DeleteFunc(found, func(id string) bool { return id == "" }), err
}

// read asks the region that stores a channel.
func (n *Node) read(ctx context.Context, id store.ChannelID, number uint32, r *Read) (*Rows, error) {
	region, err := n.RegionOf(ctx, id)
	if err != nil {
		return nil, err
	}
	r.Channel = refOf(id)
	return inRegion(ctx, n, region, id, readMethod(number), r)
}

// Members implements chat.Backend.
func (n *Node) Members(ctx context.Context, id store.ChannelID, after string, limit int) ([]*store.Member, error) {
	rows, err := n.read(ctx, id, methodMembers, &Read{User: after, Limit: int64(limit)})
	return rows.GetMembers(), err
}

// BucketOf implements [store.History].
func (n *Node) BucketOf(ctx context.Context, id store.ChannelID, seq uint64) (*store.Bucket, error) {
	rows, err := n.read(ctx, id, methodBucketOf, &Read{From: seq})
	return rows.GetBucket(), err
}

// SeqAt implements [store.History].
func (n *Node) SeqAt(ctx context.Context, id store.ChannelID, ts int64) (uint64, error) {
	rows, err := n.read(ctx, id, methodSeqAt, &Read{Ts: ts})
	return rows.GetNumber(), err
}

// Events implements [store.History].
func (n *Node) Events(ctx context.Context, id store.ChannelID, bucket uint64, r store.Range) ([]*store.Event, error) {
	rows, err := n.read(ctx, id, methodEvents, &Read{
		Bucket: bucket, From: r.From, Through: r.Through, Limit: int64(r.Limit), MaxBytes: int64(r.MaxBytes), Descending: r.Descending, MessagesOnly: r.MessagesOnly,
	})
	return rows.GetEvents(), err
}

// CountMentions implements [store.History].
func (n *Node) CountMentions(ctx context.Context, id store.ChannelID, user string, after, through uint64) (uint64, error) {
	rows, err := n.read(ctx, id, methodCountMentions, &Read{User: user, From: after, Through: through})
	return rows.GetNumber(), err
}
