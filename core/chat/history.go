package chat

import (
	"context"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Window bounds a page of messages by ts. A nil end is open.
type Window struct {
	Oldest, Latest *protocol.TS
	// Inclusive lets in a message whose ts equals an end.
	Inclusive bool
}

// Messages returns a page of a channel's messages, newest first.
func (s *Service) Messages(ctx context.Context, c channel.Caller, channelID string, window Window, page Page) (*protocol.MessagePage, error) {
	before, err := page.start()
	if err != nil {
		return nil, err
	}
	view, err := s.view(ctx, c, channelID, false)
	if err != nil {
		return nil, err
	}
	// One message more than the page says whether there is another page.
	limit := page.limit(protocol.DefaultPageItems)
	r := store.Range{
		From: view.HiddenThrough(c) + 1, Through: view.Head.LastMessageSeq,
		Limit: limit + 1, MaxBytes: protocol.MaxPageBytes, Descending: true, MessagesOnly: true,
	}
	if before.number > 0 {
		r.Through = min(r.Through, before.number-1)
	}
	if err := s.narrow(ctx, view, window, &r); err != nil {
		return nil, err
	}
	events, err := s.history().Read(ctx, view, &r)
	if err != nil {
		return nil, err
	}
	result := &protocol.MessagePage{}
	if r.Limit == 0 || r.MaxBytes <= 0 {
		events = events[:len(events)-1]
		result.Paging = cursor{number: events[len(events)-1].Seq}.more()
	}
	result.Messages = make([]protocol.Message, len(events))
	for i, event := range events {
		result.Messages[i] = channel.PublicEvent(channelID, event).Message
	}
	return result, nil
}

func (s *Service) narrow(ctx context.Context, view *channel.View, window Window, r *store.Range) error {
	var widen protocol.TS
	if window.Inclusive {
		widen = 1
	}
	if window.Oldest != nil {
		seq, err := s.history().SeqAt(ctx, view, *window.Oldest-widen)
		if err != nil {
			return err
		}
		r.From = max(r.From, seq+1)
	}
	if window.Latest != nil {
		seq, err := s.history().SeqAt(ctx, view, *window.Latest-1+widen)
		if err != nil {
			return err
		}
		r.Through = min(r.Through, seq)
	}
	return nil
}

// Events returns a page of a channel's log after a seq, oldest first.
func (s *Service) Events(ctx context.Context, c channel.Caller, channelID string, after uint64, page Page) (*protocol.EventPage, error) {
	from, err := page.start()
	if err != nil {
		return nil, err
	}
	view, err := s.view(ctx, c, channelID, false)
	if err != nil {
		return nil, err
	}
	span := span{after: max(after, from.number), through: view.Head.Seq, limit: page.limit(protocol.DefaultPageItems), maxBytes: protocol.MaxPageBytes}
	events, err := s.replay(ctx, c, view, span)
	result := &protocol.EventPage{Events: events}
	if n := len(events); n > 0 && events[n-1].Seq < view.Head.Seq {
		result.Paging = cursor{number: events[n-1].Seq}.more()
	}
	return result, err
}

// span is a stretch of a channel's log to replay.
type span struct {
	after, through  uint64
	limit, maxBytes int
	// skipThrough leaves out the events up to it, for a client that asked to.
	skipThrough uint64
}

// replay returns a span's events as the caller may see them, with no gap: what is
// left out is covered by a truncated event.
func (s *Service) replay(ctx context.Context, c channel.Caller, view *channel.View, sp span) ([]protocol.Event, error) {
	var events []protocol.Event
	truncate := func(through uint64, reason protocol.TruncationReason) {
		if through > sp.after && len(events) < sp.limit {
			message := protocol.Message{ChannelID: view.ID.ID, Seq: through}
			events = append(events, protocol.Event{Type: protocol.TypeTruncated, Message: message, FromSeq: sp.after + 1, Reason: reason})
			sp.after = through
		}
	}
	truncate(view.HiddenThrough(c), protocol.TruncatedBeforeJoin)
	truncate(sp.skipThrough, protocol.TruncatedSkipped)
	if sp.after >= sp.through {
		return events, nil
	}
	stored, err := s.history().Read(ctx, view, &store.Range{From: sp.after + 1, Through: sp.through, Limit: sp.limit - len(events), MaxBytes: sp.maxBytes})
	for _, event := range stored {
		events = append(events, channel.PublicEvent(view.ID.ID, event))
	}
	return events, err
}
