package chat

import (
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Events returns a page of a channel's log after a seq, oldest first.
func (s *Service) Events(ctx context.Context, c channel.Caller, channelID string, after uint64, page Page) (*protocol.EventPage, error) {
	from, err := page.start()
	if err != nil {
		return nil, err
	}
	view, err := s.View(ctx, c, channelID)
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

// SystemView returns a view for the server's own work, with a DM's or group's members.
func (s *Service) SystemView(ctx context.Context, id store.ChannelID) (*channel.View, error) {
	views, err := s.Backend.Views(ctx, id.Workspace, []string{id.ID}, channel.Query{WithMembers: true})
	if err != nil {
		return nil, err
	}
	if len(views[0].Unreachable) > 0 {
		return nil, channel.RegionsDown(views[0].Unreachable...)
	}
	return views[0], nil
}

// Replay returns the first events of a stretch, at least one and at most limit, as they
// stand now: what has been deleted or edited away is a stub, and what has expired is
// truncated. Of a deleted channel there is only its channel_deleted. The view, which
// has a DM's or group's members, is of the same moment.
func (s *Service) Replay(ctx context.Context, stretch shard.Stretch, limit int) (*channel.View, []protocol.Event, error) {
	view, err := s.SystemView(ctx, stretch.Channel)
	if err != nil || view.Info == nil {
		return view, nil, err
	}
	sp, end := span{after: stretch.After, through: min(stretch.Through, view.Head.Seq), limit: limit, maxBytes: protocol.MaxPageBytes}, view.Head.Seq
	announces := view.Info.DeletedTs != 0 && sp.through == end && sp.after < end
	if announces {
		sp.through--
	}
	events, err := s.replay(ctx, channel.System(view.ID.Workspace), view, sp)
	if announces && len(events) < limit {
		events = append(events, channel.PublicEvent(view.ID.ID, &store.Event{Type: store.EventType_CHANNEL_DELETED, Seq: end, Ts: view.Info.DeletedTs}))
	}
	return view, events, err
}

// span is a stretch of a channel's log to replay.
type span struct {
	after, through  uint64
	limit, maxBytes int
	// skipThrough leaves out the events up to it, for a client that asked to.
	skipThrough uint64
}

// replay returns a span's events as the caller may see them, with no gap: what is
// left out is covered by a stub or a truncated event.
func (s *Service) replay(ctx context.Context, c channel.Caller, view *channel.View, sp span) (events []protocol.Event, err error) {
	truncate := func(through uint64, reason protocol.TruncationReason) {
		if through > sp.after && len(events) < sp.limit {
			message := protocol.Message{ChannelID: view.ID.ID, Seq: through}
			events = append(events, protocol.Event{Type: protocol.TypeTruncated, Message: message, FromSeq: sp.after + 1, Reason: reason})
			sp.after = through
		}
	}
	truncate(view.HiddenThrough(c), protocol.TruncatedBeforeJoin)
	truncate(sp.skipThrough, protocol.TruncatedSkipped)
	for h := s.History(view); sp.after < sp.through && len(events) < sp.limit && sp.maxBytes > 0; {
		if period := view.Marks.ExpiredIn(sp.after + 1); period != nil {
			truncate(min(period.Expired.Seq, sp.through), protocol.TruncatedExpired)
			continue
		}
		r := store.Range{From: sp.after + 1, Through: view.Marks.LiveThrough(sp.after, sp.through), Limit: sp.limit - len(events), MaxBytes: sp.maxBytes}
		stored, err := h.Read(ctx, &r)
		if err != nil || len(stored) == 0 {
			return events, err
		}
		events = slices.Grow(events, len(stored))
		_, sp.maxBytes, err = h.WithOverlays(ctx, stored, sp.maxBytes, func(event *store.Event, overlay *store.Overlay) {
			events, sp.after = append(events, view.Replayed(c, event, overlay)), event.Seq
		})
		if err != nil {
			return nil, err
		}
	}
	return events, nil
}
