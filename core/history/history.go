// Package history reads a channel's log as of a view: the store's buckets, and then
// the tail that only the channel's owner has yet.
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
	Store store.History
	View  *channel.View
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
	for {
		stored := *r
		stored.Through = min(stored.Through, h.View.StoredThrough())
		if stored.Done() {
			return events, nil
		}
		next := stored.From
		if r.Descending {
			next = stored.Through
		}
		bucket, err := h.bucketOf(ctx, next)
		if err != nil {
			return nil, err
		}
		// Going forward, a bucket's last event says where the next begins, so every
		// event is read and r does any leaving out.
		stored.MessagesOnly = r.MessagesOnly && r.Descending
		found, err := h.Store.Events(ctx, h.View.ID, bucket, stored)
		if err != nil {
			return nil, err
		}
		if !stored.MessagesOnly && !gapless(found, next, r.Descending) {
			return nil, fmt.Errorf("events from seq %d are missing from bucket %d", next, bucket)
		}
		for _, event := range found {
			if r.Take(event) {
				events = append(events, event)
			}
		}
		switch {
		case r.Done():
		case stored.MessagesOnly:
			r.Through = bucket - 1
		case !r.Descending:
			r.From = found[len(found)-1].Seq + 1
		}
	}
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

// EventsAt returns the events at seqs, which ascend, have not expired and are in the view.
func (h Reader) EventsAt(ctx context.Context, seqs []uint64) ([]*store.Event, error) {
	events, stored := make([]*store.Event, len(seqs)), h.View.StoredThrough()
	left := len(seqs)
	for ; left > 0 && seqs[left-1] > stored; left-- {
		events[left-1] = h.View.Tail[seqs[left-1]-stored-1]
	}
	for left > 0 {
		bucket, err := h.bucketOf(ctx, seqs[left-1])
		if err != nil {
			return nil, err
		}
		first, _ := slices.BinarySearch(seqs, bucket)
		found, err := h.Store.EventsAt(ctx, h.View.ID, bucket, seqs[first:left])
		if err == nil && len(found) != left-first {
			err = fmt.Errorf("events of channel %s are missing from bucket %d", h.View.ID.ID, bucket)
		}
		if err != nil {
			return nil, err
		}
		copy(events[first:], found)
		left = first
	}
	return events, nil
}
