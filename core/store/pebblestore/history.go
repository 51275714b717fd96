package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/dunlin-im/dunlin/core/store"
)

// BucketOf implements [store.History].
func (s *Store) BucketOf(_ context.Context, id store.ChannelID, seq uint64) (*store.Bucket, error) {
	return s.lastBucket(tableBucket, id, seq)
}

// lastBucket returns the last bucket that the table files at or before n.
func (s *Store) lastBucket(table byte, id store.ChannelID, n uint64) (bucket *store.Bucket, err error) {
	rows, err := s.db.NewIter(&pebble.IterOptions{
		LowerBound: newKey().of(table, id),
		UpperBound: append(newKey().of(table, id).number(n), 0),
	})
	if err != nil {
		return nil, fmt.Errorf("find bucket: %w", err)
	}
	if rows.Last() {
		bucket, err = decodeRow[store.Bucket](rows)
	}
	return bucket, errors.Join(err, rows.Close())
}

func decodeRow[T any, P recordOf[T]](rows *pebble.Iterator) (P, error) {
	value, err := rows.ValueAndErr()
	if err != nil {
		return nil, err
	}
	return store.Decode[T, P](value)
}

// SeqAt implements [store.History].
func (s *Store) SeqAt(ctx context.Context, id store.ChannelID, ts int64) (uint64, error) {
	bucket, err := s.lastBucket(tableBucketTime, id, uint64(max(ts, 0)))
	if bucket == nil {
		return 0, err
	}
	return store.SeqInBucket(ctx, s, id, bucket.FirstSeq, ts)
}

// Events implements [store.History].
func (s *Store) Events(_ context.Context, id store.ChannelID, bucket uint64, r store.Range) ([]*store.Event, error) {
	return store.MergeLanes(r, func(lane store.Lane) ([]*store.Event, error) {
		return s.readLane(newKey().lane(id, bucket, lane), r)
	})
}

func (s *Store) readLane(lane key, r store.Range) (events []*store.Event, err error) {
	rows, err := s.db.NewIter(&pebble.IterOptions{LowerBound: lane, UpperBound: lane.end()})
	if err != nil {
		return nil, fmt.Errorf("read events: %w", err)
	}
	// A run is filed under its last seq, so the first at or after a seq holds it.
	var more bool
	advance := rows.Next
	if r.Descending {
		advance = rows.Prev
		more = rows.SeekGE(slices.Clone(lane).number(r.Through)) || (rows.Error() == nil && rows.Last())
	} else {
		more = rows.SeekGE(slices.Clone(lane).number(r.From))
	}
	for ; more; more = advance() {
		var run *store.Run
		if run, err = decodeRow[store.Run](rows); err != nil {
			break
		}
		events = r.TakeFrom(events, run.Events)
		if r.Done() || passed(r, run.Events) {
			break
		}
	}
	return events, errors.Join(err, rows.Close())
}

// passed reports whether the runs beyond this one lie outside r.
func passed(r store.Range, run []*store.Event) bool {
	if r.Descending {
		return run[0].Seq <= r.From
	}
	return run[len(run)-1].Seq >= r.Through
}

// CountMentions implements [store.History].
func (s *Store) CountMentions(_ context.Context, id store.ChannelID, user string, after, through uint64) (uint64, error) {
	if after >= through {
		return 0, nil
	}
	above := func(seq uint64) key {
		return newKey().of(tableMention, id).text(user).number(min(seq, math.MaxUint64-1) + 1)
	}
	var count uint64
	err := s.scan(above(after), above(through), func(_, _ []byte) (bool, error) {
		count++
		return true, nil
	})
	return count, err
}
