package cassandrastore

import (
	"context"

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

// SeqAt implements [store.History].
func (s *Store) SeqAt(ctx context.Context, id store.ChannelID, ts int64) (uint64, error) {
	bucket, err := s.lastBucket(ctx, id, rowBucketTime, uint64(max(ts, 0)))
	if bucket == nil {
		return 0, err
	}
	return store.SeqInBucket(ctx, s, id, bucket.FirstSeq, ts)
}

// Events implements [store.History].
func (s *Store) Events(ctx context.Context, id store.ChannelID, bucket uint64, r store.Range) ([]*store.Event, error) {
	if r.Done() {
		return nil, nil
	}
	partition := bucketPartition(id, bucket)
	if r.From == r.Through {
		return s.readOne(ctx, partition, r)
	}
	return store.MergeLanes(r, func(lane store.Lane) ([]*store.Event, error) { return s.readLane(ctx, partition, lane, r) })
}

// readOne looks for a seq in both lanes with one request.
func (s *Store) readOne(ctx context.Context, partition key, r store.Range) ([]*store.Event, error) {
	rows, err := s.db.get(ctx, tableEvents, partition, eventName(store.LaneMessages, r.From), eventName(store.LaneOthers, r.From))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	event, err := store.Decode[store.Event](rows[0].value)
	if err != nil {
		return nil, err
	}
	return r.TakeFrom(nil, []*store.Event{event}), nil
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

// CountMentions implements [store.History].
func (s *Store) CountMentions(ctx context.Context, id store.ChannelID, user string, after, through uint64) (count uint64, err error) {
	if after >= through {
		return 0, nil
	}
	between := wholePartition(tableState, mentionsPartition(id, user))
	between.from, between.before = key{}.number(after).next(), key{}.number(through).next()
	err = s.db.scan(ctx, between, func(row) (bool, error) {
		count++
		return true, nil
	})
	return count, err
}
