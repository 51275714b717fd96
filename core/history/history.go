// Package history reads a channel's log as of a view: its cold segments, the store's
// buckets, and then the tail that only the channel's owner has yet.
//
// Invariant: a read is whole or fails. Events that should be in the store and are
// not give an error, never a shorter history.
package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
)

// Reader reads one channel, as of one view. It checks no permission.
type Reader struct {
	Store store.Tiers
	View  *channel.View
	// Recheck, if set, returns the channel's marks as they now are if the view is old
	// enough for what it shows to have been destroyed since, and otherwise nil.
	Recheck func(context.Context) (*store.Marks, error)
}

// Read returns the events in r, in r's order, and narrows r to what is left. None of
// them may have been destroyed.
func (h Reader) Read(ctx context.Context, r *store.Range) (events []*store.Event, err error) {
	r.From, r.Through = max(r.From, 1), min(r.Through, h.View.Head.Seq)
	fromStart := r.From == 1
	if r.Descending {
		events = r.TakeFrom(events, h.View.Tail)
	}
	events, err = h.readStored(ctx, r, events)
	if err == nil && r.MessagesOnly && r.Descending {
		err = checkCounts(events, fromStart && r.Limit > 0 && r.MaxBytes > 0)
	}
	if err != nil {
		return nil, fmt.Errorf("read the history of channel %s: %w", h.View.ID.ID, err)
	}
	if !r.Descending {
		events = r.TakeFrom(events, h.View.Tail)
	}
	return events, nil
}

func (h Reader) readStored(ctx context.Context, r *store.Range, events []*store.Event) ([]*store.Event, error) {
	for cold := h.View.Marks.ColdThrough(); ; {
		stored := *r
		if stored.Through = min(stored.Through, h.View.StoredThrough()); stored.Done() {
			return events, nil
		}
		// Going forward, a piece's last event says where the next begins, so every
		// event is read and r does any leaving out.
		stored.MessagesOnly = r.MessagesOnly && r.Descending
		found, floor, err := h.readPiece(ctx, stored, &cold)
		if err != nil {
			return nil, err
		}
		for _, event := range found {
			if r.Take(event) {
				events = append(events, event)
			}
		}
		switch n := len(found); {
		case r.Done():
		case stored.MessagesOnly && n == 0:
			r.Through = floor - 1
		case stored.MessagesOnly:
			r.Through = found[n-1].Previous
		case !r.Descending:
			r.From = found[n-1].Seq + 1
		}
	}
}

func firstOf(r store.Range) uint64 {
	if r.Descending {
		return r.Through
	}
	return r.From
}

// readPiece returns the first events of r that lie in one bucket or segment, and the
// lowest seq there. It raises cold if events turn out to have moved since the view.
func (h Reader) readPiece(ctx context.Context, r store.Range, cold *uint64) (found []*store.Event, floor uint64, err error) {
	first := firstOf(r)
	for first > *cold {
		bucket, err := h.bucketOf(ctx, first)
		if err != nil {
			return nil, 0, err
		}
		floor = max(bucket, *cold+1)
		part := r
		part.From = max(r.From, floor)
		if found, err = h.Store.Events(ctx, h.View.ID, bucket, part); err != nil {
			return nil, 0, err
		}
		// A move takes a bucket's oldest events, so whatever is found is the right start.
		if (r.MessagesOnly && len(found) > 0) || gapless(found, first, r.Descending) {
			return found, floor, nil
		}
		moved, err := h.lastSegment(ctx)
		switch {
		case err != nil:
			return nil, 0, err
		case moved.GetThrough() >= part.From:
			*cold = moved.Through
		case r.MessagesOnly:
			return nil, floor, nil
		default:
			return nil, 0, fmt.Errorf("events from seq %d are missing from bucket %d", first, bucket)
		}
	}
	err = h.inSegment(ctx, first, func(s *store.Segment) (err error) {
		part := r
		part.From, part.Through, floor = max(r.From, s.After+1), min(r.Through, s.Through), s.After+1
		if found, err = h.Store.ColdEvents(ctx, h.View.ID, s.File, part); err == nil && !r.MessagesOnly && !gapless(found, first, r.Descending) {
			err = lacking(s, first)
		}
		s.Apply(found)
		return err
	})
	return found, floor, err
}

// checkCounts finds a gap among messages, newest first, by their running count.
// If toFirst is set they must reach the channel's first message.
func checkCounts(messages []*store.Event, toFirst bool) error {
	for i, message := range messages {
		last := i == len(messages)-1
		if (last && toFirst && message.MessageCount != 1) || (!last && messages[i+1].MessageCount != message.MessageCount-1) {
			return fmt.Errorf("the message before seq %d is missing", message.Seq)
		}
	}
	return nil
}

// gapless reports whether events start at first and skip nothing.
func gapless(events []*store.Event, first uint64, descending bool) bool {
	if len(events) == 0 || events[0].Seq != first {
		return false
	}
	last, span := events[len(events)-1].Seq, uint64(len(events)-1)
	if descending {
		return last == first-span
	}
	return last == first+span
}

func (h Reader) bucketOf(ctx context.Context, seq uint64) (uint64, error) {
	if seq >= h.View.Head.Bucket {
		return h.View.Head.Bucket, nil
	}
	bucket, err := h.Store.BucketOf(ctx, h.View.ID, seq)
	if err == nil && bucket == nil {
		err = fmt.Errorf("no bucket holds seq %d", seq)
	}
	return bucket.GetFirstSeq(), err
}

// EventsAt returns the events at seqs, which ascend, have not been destroyed and are in the view.
func (h Reader) EventsAt(ctx context.Context, seqs []uint64) ([]*store.Event, error) {
	events, stored, cold := make([]*store.Event, len(seqs)), h.View.StoredThrough(), h.View.Marks.ColdThrough()
	left := len(seqs)
	for ; left > 0 && seqs[left-1] > stored; left-- {
		events[left-1] = h.View.Tail[seqs[left-1]-stored-1]
	}
	for left > 0 {
		read := h.hotEventsAt
		if seqs[left-1] <= cold {
			read = h.coldEventsAt
		}
		found, err := read(ctx, seqs[:left], &cold)
		if err != nil {
			return nil, err
		}
		left -= len(found)
		copy(events[left:], found)
	}
	return events, nil
}

// hotEventsAt returns the last of seqs that lie in one bucket, or none if it raises cold.
func (h Reader) hotEventsAt(ctx context.Context, seqs []uint64, cold *uint64) ([]*store.Event, error) {
	bucket, err := h.bucketOf(ctx, seqs[len(seqs)-1])
	if err != nil {
		return nil, err
	}
	first, _ := slices.BinarySearch(seqs, max(bucket, *cold+1))
	found, err := h.Store.EventsAt(ctx, h.View.ID, bucket, seqs[first:])
	if err != nil || len(found) == len(seqs)-first {
		return found, err
	}
	moved, err := h.lastSegment(ctx)
	if err == nil && moved.GetThrough() < seqs[first] {
		err = fmt.Errorf("events of channel %s are missing from bucket %d", h.View.ID.ID, bucket)
	}
	*cold = moved.GetThrough()
	return nil, err
}
