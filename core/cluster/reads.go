package cluster

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/history"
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
		case methodBucketAt:
			rows.Bucket, err = from.BucketAt(ctx, id, r.Ts)
		case methodEvents:
			rows.Events, err = from.Events(ctx, id, r.Bucket, r.selection())
		case methodColdEvents:
			rows.Events, err = n.Shards.Tiers().ColdEvents(ctx, id, r.File, r.selection())
		case methodColdEventsAt:
			rows.Events, err = n.Shards.Tiers().ColdEventsAt(ctx, id, r.File, r.Seqs)
		case methodColdEventBy:
			rows.Event, err = n.Shards.Tiers().ColdEventBy(ctx, id, r.File, r.Ts)
		case methodEventsAt:
			rows.Events, err = from.EventsAt(ctx, id, r.Bucket, r.Seqs)
		case methodRows:
			names := make([]string, len(r.Names))
			for i, name := range r.Names {
				names[i] = string(name)
			}
			rows.Entries, err = from.Rows(ctx, store.Partition(r.Partition), names)
		case methodScanRows:
			rows.Entries, err = from.ScanRows(ctx, store.Partition(r.Partition), store.RowRange{
				From: string(r.FromName), Before: string(r.BeforeName), Limit: int(r.Limit), Descending: r.Descending,
			})
		case methodPublicChannels:
			rows.Ids, err = history.PublicChannels(ctx, from, id.Workspace, r.Query, r.After, int(r.Limit))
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
			summary, err := in.Channel(ctx, store.ChannelID{Workspace: workspace, ID: id})
			if summary.Info != nil {
				found[i] = id
			}
			return err
		})
	}
	err := reading.Wait()
	return slices.DeleteFunc(found, func(id string) bool { return id == "" }), err
}

// Members implements chat.Backend.
func (n *Node) Members(ctx context.Context, id store.ChannelID, after string, limit int) ([]*store.Member, error) {
	region, err := n.RegionOf(ctx, id)
	if err != nil {
		return nil, err
	}
	rows, err := remoteHistory{n, region}.read(ctx, id, methodMembers, &Read{User: after, Limit: int64(limit)})
	return rows.GetMembers(), err
}

// HistoryIn implements chat.Backend.
func (n *Node) HistoryIn(region string) store.Tiers {
	if region == n.Region {
		return n.Shards.Tiers()
	}
	return store.Tiers{History: remoteHistory{n, region}, Archive: remoteHistory{n, region}}
}

func (r *Read) selection() store.Range {
	return store.Range{From: r.From, Through: r.Through, Limit: int(r.Limit), MaxBytes: int(r.MaxBytes), Descending: r.Descending, MessagesOnly: r.MessagesOnly}
}

func (r *Read) selecting(s store.Range) *Read {
	r.From, r.Through, r.Limit, r.MaxBytes, r.Descending, r.MessagesOnly = s.From, s.Through, int64(s.Limit), int64(s.MaxBytes), s.Descending, s.MessagesOnly
	return r
}

// remoteHistory is a region's store, read through one of its cores.
type remoteHistory struct {
	node   *Node
	region string
}

func (h remoteHistory) read(ctx context.Context, id store.ChannelID, number uint32, r *Read) (*Rows, error) {
	r.Channel = refOf(id)
	return inRegion(ctx, h.node, h.region, store.ChannelID{Workspace: id.ID, ID: string(r.Partition)}, readMethod(number), r)
}

func (h remoteHistory) BucketOf(ctx context.Context, id store.ChannelID, seq uint64) (*store.Bucket, error) {
	rows, err := h.read(ctx, id, methodBucketOf, &Read{From: seq})
	return rows.GetBucket(), err
}

func (h remoteHistory) BucketAt(ctx context.Context, id store.ChannelID, ts int64) (*store.Bucket, error) {
	rows, err := h.read(ctx, id, methodBucketAt, &Read{Ts: ts})
	return rows.GetBucket(), err
}

func (h remoteHistory) Events(ctx context.Context, id store.ChannelID, bucket uint64, r store.Range) ([]*store.Event, error) {
	rows, err := h.read(ctx, id, methodEvents, (&Read{Bucket: bucket}).selecting(r))
	return rows.GetEvents(), err
}

func (h remoteHistory) ColdEvents(ctx context.Context, id store.ChannelID, file *store.ColdFile, r store.Range) ([]*store.Event, error) {
	rows, err := h.read(ctx, id, methodColdEvents, (&Read{File: file}).selecting(r))
	return rows.GetEvents(), err
}

func (h remoteHistory) ColdEventsAt(ctx context.Context, id store.ChannelID, file *store.ColdFile, seqs []uint64) ([]*store.Event, error) {
	rows, err := h.read(ctx, id, methodColdEventsAt, &Read{File: file, Seqs: seqs})
	return rows.GetEvents(), err
}

func (h remoteHistory) ColdEventBy(ctx context.Context, id store.ChannelID, file *store.ColdFile, ts int64) (*store.Event, error) {
	rows, err := h.read(ctx, id, methodColdEventBy, &Read{File: file, Ts: ts})
	return rows.GetEvent(), err
}

func (h remoteHistory) EventsAt(ctx context.Context, id store.ChannelID, bucket uint64, seqs []uint64) ([]*store.Event, error) {
	rows, err := h.read(ctx, id, methodEventsAt, &Read{Bucket: bucket, Seqs: seqs})
	return rows.GetEvents(), err
}

func (h remoteHistory) Rows(ctx context.Context, partition store.Partition, names []string) ([]*store.Entry, error) {
	r := &Read{Partition: []byte(partition)}
	for _, name := range names {
		r.Names = append(r.Names, []byte(name))
	}
	rows, err := h.read(ctx, store.ChannelID{}, methodRows, r)
	return rows.GetEntries(), err
}

func (h remoteHistory) ScanRows(ctx context.Context, partition store.Partition, r store.RowRange) ([]*store.Entry, error) {
	rows, err := h.read(ctx, store.ChannelID{}, methodScanRows, &Read{
		Partition: []byte(partition), FromName: []byte(r.From), BeforeName: []byte(r.Before), Limit: int64(r.Limit), Descending: r.Descending,
	})
	return rows.GetEntries(), err
}
