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
	"sort"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Reader reads events. It checks no permission.
type Reader struct {
	Store store.History
}

// Read returns the events in r, in r's order, and narrows r to what is left.
func (h Reader) Read(ctx context.Context, view *channel.View, r *store.Range) (events []*store.Event, err error) {
	r.From, r.Through = max(r.From, 1), min(r.Through, view.Head.Seq)
	fromStart := r.From == 1
	if r.Descending {
		events = r.TakeFrom(events, view.Tail)
	}
	events, err = h.readStored(ctx, view, r, events)
	if err == nil && r.MessagesOnly && r.Descending {
		err = checkCounts(events, fromStart && r.Limit > 0 && r.MaxBytes > 0)
	}
	if err != nil {
		return nil, fmt.Errorf("read the history of channel %s: %w", view.ID.ID, err)
	}
	if !r.Descending {
		events = r.TakeFrom(events, view.Tail)
	}
	return events, nil
}

func (h Reader) readStored(ctx context.Context, view *channel.View, r *store.Range, events []*store.Event) ([]*store.Event, error) {
	for {
		stored := *r
		stored.Through = min(stored.Through, view.StoredThrough())
		if stored.Done() {
			return events, nil
		}
		next := stored.From
		if r.Descending {
			next = stored.Through
		}
		bucket, err := h.bucketOf(ctx, view, next)
		if err != nil {
			return nil, err
		}
		// Going forward, a bucket's last event says where the next begins, so every
		// event is read and r does any leaving out.
		stored.MessagesOnly = r.MessagesOnly && r.Descending
		found, err := h.Store.Events(ctx, view.ID, bucket, stored)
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

func (h Reader) bucketOf(ctx context.Context, view *channel.View, seq uint64) (uint64, error) {
	if seq >= view.Head.Bucket {
		return view.Head.Bucket, nil
	}
	bucket, err := h.Store.BucketOf(ctx, view.ID, seq)
	if err == nil && bucket == nil {
		err = fmt.Errorf("no bucket holds seq %d", seq)
	}
	return bucket.GetFirstSeq(), err
}

// Event returns the event at seq, or nil if the view does not reach it.
func (h Reader) Event(ctx context.Context, view *channel.View, seq uint64) (*store.Event, error) {
	return h.last(ctx, view, store.Range{From: seq, Through: seq})
}

// LastMessage returns the channel's latest message if it comes after seq after.
func (h Reader) LastMessage(ctx context.Context, view *channel.View, after uint64) (*store.Event, error) {
	return h.last(ctx, view, store.Range{From: after + 1, Through: view.Head.LastMessageSeq, MessagesOnly: true})
}

func (h Reader) last(ctx context.Context, view *channel.View, r store.Range) (*store.Event, error) {
	r.Limit, r.MaxBytes, r.Descending = 1, 1, true
	events, err := h.Read(ctx, view, &r)
	if len(events) == 0 {
		return nil, err
	}
	return events[0], nil
}

// SeqAt returns the last seq whose ts is at or before ts, or zero.
func (h Reader) SeqAt(ctx context.Context, view *channel.View, ts protocol.TS) (uint64, error) {
	if int64(ts) >= view.Head.Ts {
		return view.Head.Seq, nil
	}
	if n := sort.Search(len(view.Tail), func(i int) bool { return view.Tail[i].Ts > int64(ts) }); n > 0 {
		return view.Tail[n-1].Seq, nil
	}
	return h.Store.SeqAt(ctx, view.ID, int64(ts))
}

// UnreadMentions counts the messages after the read cursor that mention the view's member.
func (h Reader) UnreadMentions(ctx context.Context, view *channel.View) (uint64, error) {
	member := view.Member
	if member.GetLastMentionSeq() <= member.GetReadSeq() {
		return 0, nil
	}
	count, err := h.Store.CountMentions(ctx, view.ID, member.UserId, member.ReadSeq, view.StoredThrough())
	for _, event := range view.Tail {
		if event.Seq > member.ReadSeq && slices.Contains(event.Mentions(), member.UserId) {
			count++
		}
	}
	return count, err
}
