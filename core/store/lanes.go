package store

import (
	"cmp"
	"slices"
)

// Lane is a part of a bucket. Top-level messages lie apart from other events, so that a page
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
	return r.TakeFrom(nil, SortEvents(slices.Concat(messages, others))), nil
}

// SortEvents sorts events by seq, in place.
func SortEvents(events []*Event) []*Event {
	slices.SortFunc(events, func(a, b *Event) int { return cmp.Compare(a.Seq, b.Seq) })
	return events
}
