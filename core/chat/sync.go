package chat

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// syncViews is the most channels that a page of a sync reads side by side, and
	// firstReadBytes the least that it asks of each. Most have missed less than that.
	syncViews      = 128
	firstReadBytes = 16 << 10
	// receiptSlack covers receipts still being committed when a sync began, and
	// small differences between clocks.
	receiptSlack = protocol.TS(time.Minute / time.Microsecond)
	// About what an item adds to a synced frame, beyond its text.
	summaryBytes, receiptBytes, lostBytes = 320, 80, 4
)

// Sync is a device's catching up, between pages. It is a value: a page that fails
// leaves the caller's copy as it was, to be asked for again.
type Sync struct {
	request *protocol.SyncFrame
	asOf    protocol.TS
	missing []string // regions that have not answered, sorted
	// channels are still to be covered, in order.
	channels []string
	// left is what remains of the first of them, once it is begun. It ends at the head
	// of that moment, so that a busy channel cannot keep a sync going.
	left span
	// usualBytes is the room that each of the channels last read took. What is read and does
	// not fit is thrown away, so no more are read than would fit at that size.
	usualBytes int
}

// Done reports whether the last page has been made.
func (sync Sync) Done() bool { return len(sync.channels) == 0 }

// StartSync works out which channels a sync must cover.
func (s *Service) StartSync(ctx context.Context, c channel.Caller, request *protocol.SyncFrame) (Sync, error) {
	if err := request.Validate(); err != nil {
		return Sync{}, err
	}
	sync := Sync{request: request, asOf: s.now(), channels: slices.Collect(maps.Keys(request.Cursors))}
	if !request.Partial {
		joined, missing, err := s.Backend.ChannelsOf(ctx, c.Workspace, c.User)
		if err != nil {
			return Sync{}, fmt.Errorf("list channels: %w", err)
		}
		sync.channels, sync.missing = union(sync.channels, joined), missing
	}
	return sync, nil
}

// syncPage is a page being made.
type syncPage struct {
	Sync
	caller channel.Caller
	since  protocol.TS
	frames []byte
	synced protocol.SyncedFrame
	listed int // about the bytes of synced's lists
}

func (p *syncPage) room() int { return protocol.SyncPageBytes - len(p.frames) - p.listed }

// syncPart is what was read for one channel.
type syncPart struct {
	view    *channel.View
	summary *protocol.Channel // of a channel that is new to the device
	span    span
	events  []protocol.Event // the start of span
	failure *protocol.Error
}

// NextPage returns the frames of a sync's next page, ending in synced, and what is
// left of the sync. Each page checks membership afresh.
func (s *Service) NextPage(ctx context.Context, c channel.Caller, sync Sync, id *int64) (frames []byte, rest Sync, err error) {
	p := &syncPage{Sync: sync, caller: c, since: max(0, sync.request.Since-receiptSlack)}
	for !p.Done() && p.room() > 0 {
		if err := s.addNext(ctx, p); err != nil {
			return nil, sync, err
		}
	}
	p.synced.Header = protocol.Header{Type: protocol.TypeSynced, ID: id}
	p.synced.HasMore, p.synced.AsOf, p.synced.MissingRegions = !p.Done(), p.asOf, p.missing
	return fanout.AppendFrame(p.frames, &p.synced), p.Sync, nil
}

// addNext reads some channels, and adds as much of them as fits.
func (s *Service) addNext(ctx context.Context, p *syncPage) error {
	parts, err := s.readParts(ctx, p)
	room, covered, resumed := p.room(), 0, p.left != span{}
	for err == nil && covered < len(parts) && p.room() > 0 {
		part := &parts[covered]
		if p.add(part) {
			covered, p.channels, p.left = covered+1, p.channels[1:], span{}
		} else if p.left = part.span; p.room() > 0 {
			part.span.maxBytes = p.room()
			err = s.readPart(ctx, p.caller, part)
		}
	}
	if !resumed {
		p.usualBytes = (room - p.room()) / max(covered, 1)
	}
	return err
}

// readParts reads the next channels side by side, or alone one that is begun.
func (s *Service) readParts(ctx context.Context, p *syncPage) ([]syncPart, error) {
	begun, ids := p.left != span{}, p.channels[:min(len(p.channels), syncViews, p.room()/max(p.usualBytes, 1)+1)]
	if begun {
		ids = ids[:1]
	}
	views, err := s.Backend.Views(ctx, p.caller.Workspace, ids, channel.Query{User: p.caller.User, WithMembers: true, MovedAfter: p.since})
	if err != nil {
		return nil, err
	}
	return Each(ctx, views, func(ctx context.Context, view *channel.View) (part syncPart, err error) {
		part.view = view
		cursor, known := p.request.Cursors[view.ID.ID]
		if view.Member == nil {
			return part, nil
		}
		if !known {
			summaries, err := s.Summarize(ctx, []*channel.View{view})
			part.summary = &summaries[0]
			return part, err
		}
		if part.span = p.left; !begun {
			part.span = span{after: cursor, through: view.Head.Seq, limit: protocol.MaxPageItems, maxBytes: max(firstReadBytes, min(p.usualBytes, p.room()))}
			if most := p.request.MaxPerChannel; most > 0 && most < view.Head.Seq {
				part.span.skipThrough = view.Head.Seq - most
			}
		}
		err = s.readPart(ctx, p.caller, &part)
		return part, err
	})
}

// readPart lets the other channels be covered when one's cold history cannot be read.
func (s *Service) readPart(ctx context.Context, c channel.Caller, part *syncPart) (err error) {
	part.events, err = s.replay(ctx, c, part.view, part.span)
	if part.failure = protocol.ColdFailure(err); part.failure != nil {
		part.span.through, part.events, err = part.span.after, nil, nil
	}
	return err
}

// add puts what fits of a part in the page, and reports whether its channel is covered.
func (p *syncPage) add(part *syncPart) bool {
	view := part.view
	if _, known := p.request.Cursors[view.ID.ID]; known && view.Member == nil && view.Unreachable == nil {
		p.synced.LostChannels = append(p.synced.LostChannels, view.ID.ID)
		p.listed += lostBytes + len(view.ID.ID)
	}
	p.missing = union(p.missing, view.Unreachable)
	if part.failure != nil {
		p.synced.FailedChannels = append(p.synced.FailedChannels, protocol.ChannelFailure{ChannelID: view.ID.ID, Error: *part.failure})
		p.listed += summaryBytes + len(part.failure.Detail)
	}
	if part.summary != nil {
		p.synced.NewChannels = append(p.synced.NewChannels, *part.summary)
		p.listed += summaryBytes + view.Info.SizeVT()
	}
	for i := 0; i < len(part.events) && p.room() > 0; i++ {
		p.frames, part.span.after = fanout.AppendFrame(p.frames, &part.events[i]), part.events[i].Seq
	}
	if part.span.after < part.span.through {
		return false
	}
	if part.summary == nil && view.Member.GetPreferences().GetChangedAt() > int64(p.since) {
		p.synced.Preferences = append(p.synced.Preferences, protocol.ChannelPreferences{ChannelID: view.ID.ID, Preferences: view.Preferences(p.asOf)})
		p.listed += summaryBytes
	}
	if view.Member != nil {
		for _, receipt := range view.Receipts(p.since) {
			p.synced.Receipts = append(p.synced.Receipts, receipt)
			p.listed += receiptBytes + len(receipt.ChannelID) + len(receipt.UserID)
		}
	}
	return true
}
