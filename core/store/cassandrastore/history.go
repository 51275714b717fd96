package cassandrastore

import (
	"cmp"
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
)

// eventPageRows bounds what one request reads of events, whose sizes it cannot know.
const eventPageRows = 256

// BucketOf implements [store.History].
func (s *Store) BucketOf(ctx context.Context, id store.ChannelID, seq uint64) (*store.Bucket, error) {
	return s.lastBucket(ctx, id, rowBucket, seq)
}

// lastBucket returns the last bucket that an index files at or before n.
func (s *Store) lastBucket(ctx context.Context, id store.ChannelID, index byte, n uint64) (*store.Bucket, error) {
	found, err := s.db.first(ctx, selection{
		table: tableState, partition: channelPartition(id),
		from: key{index}, before: key{index}.number(n).next(), descending: true,
	})
	if found == nil {
		return nil, err
	}
	return store.Decode[store.Bucket](found.value)
}

// BucketAt implements [store.History].
func (s *Store) BucketAt(ctx context.Context, id store.ChannelID, ts int64) (*store.Bucket, error) {
	return s.lastBucket(ctx, id, rowBucketTime, uint64(max(ts, 0)))
}

// Events implements [store.History].
func (s *Store) Events(ctx context.Context, id store.ChannelID, bucket uint64, r store.Range) ([]*store.Event, error) {
	if r.Done() {
		return nil, nil
	}
	partition := bucketPartition(id, bucket)
	return store.MergeLanes(r, func(lane store.Lane) ([]*store.Event, error) { return s.readLane(ctx, partition, lane, r) })
}

// EventsAt implements [store.History]. It looks in both lanes with one request.
func (s *Store) EventsAt(ctx context.Context, id store.ChannelID, bucket uint64, seqs []uint64) (events []*store.Event, err error) {
	for some := range slices.Chunk(seqs, eventPageRows) {
		var names [][]byte
		for _, seq := range some {
			names = append(names, eventName(store.LaneMessages, seq), eventName(store.LaneOthers, seq))
		}
		rows, err := s.db.get(ctx, tableEvents, bucketPartition(id, bucket), names...)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			event, err := store.Decode[store.Event](r.value)
			if err != nil {
				return nil, err
			}
			events = append(events, event)
		}
	}
	return store.SortEvents(events), nil
}

func (s *Store) readLane(ctx context.Context, partition key, lane store.Lane, r store.Range) (events []*store.Event, err error) {
	selected := selection{
		table: tableEvents, partition: partition,
		from: eventName(lane, r.From), before: eventName(lane, r.Through).next(), descending: r.Descending,
		page: r.Limit, maxPage: eventPageRows,
	}
	err = s.db.scan(ctx, selected, func(found row) (bool, error) {
		event, err := store.Decode[store.Event](found.value)
		if err == nil && r.Take(event) {
			events = append(events, event)
		}
		return !r.Done(), err
	})
	return events, err
}

// Rows implements [store.History].
func (s *Store) Rows(ctx context.Context, partition store.Partition, names []string) (entries []*store.Entry, err error) {
	for some := range slices.Chunk(names, pageRows) {
		wanted := make([][]byte, len(some))
		for i, name := range some {
			wanted[i] = []byte(name)
		}
		rows, err := s.db.get(ctx, tableState, rowsPartition(partition), wanted...)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			entries = appendEntry(entries, r)
		}
	}
	return entries, nil
}

// ScanRows implements [store.History].
func (s *Store) ScanRows(ctx context.Context, partition store.Partition, r store.RowRange) (entries []*store.Entry, err error) {
	selected := selection{
		table: tableState, partition: rowsPartition(partition),
		from: key(max(r.From, "\x00")), before: key(cmp.Or(r.Before, afterAllNames)), descending: r.Descending, page: r.Limit,
	}
	err = s.db.scan(ctx, selected, func(found row) (bool, error) {
		entries = appendEntry(entries, found)
		return len(entries) < r.Limit, nil
	})
	return entries, err
}

// appendEntry leaves out a row that was removed.
func appendEntry(entries []*store.Entry, r row) []*store.Entry {
	if len(r.value) == 0 {
		return entries
	}
	return append(entries, &store.Entry{Name: r.name, Value: r.value})
}
