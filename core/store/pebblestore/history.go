package pebblestore

import (
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/dunlin-im/dunlin/core/store"
)

// BucketOf implements [store.History].
func (s *Store) BucketOf(_ context.Context, id store.ChannelID, seq uint64) (*store.Bucket, error) {
	return s.lastBucket(tableBucket, id, seq)
}

// BucketAt implements [store.History].
func (s *Store) BucketAt(_ context.Context, id store.ChannelID, ts int64) (*store.Bucket, error) {
	return s.lastBucket(tableBucketTime, id, uint64(max(ts, 0)))
}

// lastBucket returns the last bucket that the table files at or before n.
func (s *Store) lastBucket(table byte, id store.ChannelID, n uint64) (bucket *store.Bucket, err error) {
	err = iterate(s.db, newKey().of(table, id), append(newKey().of(table, id).number(n), 0), func(rows *pebble.Iterator) (err error) {
		if rows.Last() {
			bucket, err = decodeRow[store.Bucket](rows)
		}
		return err
	})
	return bucket, err
}

// Events implements [store.History].
func (s *Store) Events(_ context.Context, id store.ChannelID, bucket uint64, r store.Range) ([]*store.Event, error) {
	return store.MergeLanes(r, func(lane store.Lane) ([]*store.Event, error) {
		return s.readLane(newKey().lane(id, bucket, lane), r)
	})
}

func (s *Store) readLane(lane key, r store.Range) (events []*store.Event, err error) {
	err = iterate(s.db, lane, lane.end(), func(rows *pebble.Iterator) error {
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
			passed := false
			run, err := decodeRun(nil, rows, func(seq uint64) bool {
				passed = passed || (r.Descending && seq <= r.From) || (!r.Descending && seq >= r.Through)
				return seq >= r.From && seq <= r.Through
			})
			if events = r.TakeFrom(events, run); err != nil || r.Done() || passed {
				return err
			}
		}
		return nil
	})
	return events, err
}

// EventsAt implements [store.History].
func (s *Store) EventsAt(_ context.Context, id store.ChannelID, bucket uint64, seqs []uint64) (events []*store.Event, err error) {
	for _, lane := range [...]store.Lane{store.LaneMessages, store.LaneOthers} {
		if err != nil || len(events) == len(seqs) {
			break
		}
		prefix, left := newKey().lane(id, bucket, lane), seqs
		err = iterate(s.db, prefix, prefix.end(), func(rows *pebble.Iterator) (err error) {
			for k := slices.Clone(prefix); err == nil && len(left) > 0 && rows.SeekGE(k[:len(prefix)].number(left[0])); {
				events, err = decodeRun(events, rows, func(seq uint64) (wanted bool) {
					for len(left) > 0 && left[0] <= seq {
						wanted, left = left[0] == seq, left[1:]
					}
					return wanted
				})
			}
			return err
		})
	}
	return store.SortEvents(events), err
}

var errDamagedRun = errors.New("a run of events is damaged")

// decodeRun appends those events of the current row's run whose seqs are wanted. It steps
// over the others, which it can because an event's encoding starts with its seq.
func decodeRun(events []*store.Event, rows *pebble.Iterator, wanted func(seq uint64) bool) ([]*store.Event, error) {
	const tagBytes = 1
	run, err := rows.ValueAndErr()
	for len(run) > 0 && err == nil {
		encoded, length := protowire.ConsumeBytes(run[tagBytes:])
		if len(encoded) <= tagBytes {
			return events, errDamagedRun
		}
		run = run[tagBytes+length:]
		if seq, _ := protowire.ConsumeVarint(encoded[tagBytes:]); wanted(seq) {
			var event *store.Event
			if event, err = store.Decode[store.Event](encoded); err == nil {
				events = append(events, event)
			}
		}
	}
	return events, err
}
