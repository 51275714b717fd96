package store

import (
	"cmp"
	"context"
	"slices"
)

// Lane is a part of a bucket. Messages lie apart from other events, so that a page
// of messages never steps over the others. The values are stored.
type Lane byte

// The lanes of a bucket.
const (
	LaneMessages Lane = 'm'
	LaneOthers   Lane = 'o'
)

// Lane returns where in its bucket the event is stored.
func (e *Event) Lane() Lane {
	if e.IsMessage() {
		return LaneMessages
	}
	return LaneOthers
}

// MergeLanes returns what r selects from a bucket, given what it selects from each lane.
func MergeLanes(r Range, read func(Lane) ([]*Event, error)) ([]*Event, error) {
	messages, err := read(LaneMessages)
	if err != nil || r.MessagesOnly {
		return messages, err
	}
	others, err := read(LaneOthers)
	if err != nil || len(others) == 0 {
		return messages, err
	}
	both := slices.Concat(messages, others)
	slices.SortFunc(both, func(a, b *Event) int { return cmp.Compare(a.Seq, b.Seq) })
	return r.TakeFrom(nil, both), nil
}

// SeqInBucket returns the bucket's last seq whose ts is at or before ts, which its
// first is. ts rises with seq, so it gallops through the bucket and then halves the gap.
func SeqInBucket(ctx context.Context, history History, id ChannelID, bucket uint64, ts int64) (uint64, error) {
	found, step, growing := bucket, uint64(1), true
	for step > 0 {
		probe := Range{From: found + step, Through: found + step, Limit: 1, MaxBytes: 1}
		events, err := history.Events(ctx, id, bucket, probe)
		if err != nil {
			return 0, err
		}
		if len(events) == 1 && events[0].Ts <= ts {
			found += step
		} else {
			growing = false
		}
		if growing {
			step *= 2
		} else {
			step /= 2
		}
	}
	return found, nil
}
