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
	// syncViews is how many channels a page of a sync looks at in one step.
	syncViews = 128
	// receiptSlack covers receipts still being committed when a sync began, and
	// small steps of the clock.
	receiptSlack = protocol.TS(time.Minute / time.Microsecond)
	// About what an item adds to a synced frame, beyond its text.
	summaryBytes, receiptBytes, lostBytes = 320, 80, 4
)

// Sync is a device's catching up, between pages. It is a value: a page that fails
// leaves the caller's copy as it was, to be asked for again.
type Sync struct {
	request *protocol.SyncFrame
	asOf    protocol.TS
	// channels are still to be covered, in order.
	channels []string
	// In the first of them, events up to reached are sent, and through is the head
	// when it was begun, so that a busy channel cannot keep a sync going. Both are
	// zero until it is begun.
	reached, through uint64
}

// Done reports whether the last page has been made.
func (sync Sync) Done() bool { return len(sync.channels) == 0 }

// StartSync works out which channels a sync must cover.
func (s *Service) StartSync(ctx context.Context, c channel.Caller, request *protocol.SyncFrame) (Sync, error) {
	if err := request.Validate(); err != nil {
		return Sync{}, err
	}
	sync := Sync{request: request, asOf: protocol.TSOf(s.Now()), channels: slices.Collect(maps.Keys(request.Cursors))}
	if !request.Partial {
		joined, err := s.Store.ChannelsOf(ctx, c.Workspace, c.User)
		if err != nil {
			return Sync{}, fmt.Errorf("list channels: %w", err)
		}
		sync.channels = append(sync.channels, joined...)
	}
	slices.Sort(sync.channels)
	sync.channels = slices.Compact(sync.channels)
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

// NextPage returns the frames of a sync's next page, ending in synced, and what is
// left of the sync. Each page checks membership afresh.
func (s *Service) NextPage(ctx context.Context, c channel.Caller, sync Sync, id *int64) (frames []byte, rest Sync, err error) {
	p := &syncPage{Sync: sync, caller: c, since: max(0, sync.request.Since-receiptSlack)}
	query := channel.Query{User: c.User, WithMembers: true, MovedAfter: p.since}
	var views []*channel.View
	for !p.Done() && p.room() > 0 {
		if len(views) == 0 {
			if views, err = s.Shards.Views(ctx, c.Workspace, p.channels[:min(len(p.channels), syncViews)], query); err != nil {
				return nil, sync, err
			}
		}
		covered, err := s.cover(ctx, p, views[0])
		if err != nil {
			return nil, sync, err
		}
		if covered {
			views, p.channels, p.reached, p.through = views[1:], p.channels[1:], 0, 0
		}
	}
	p.synced.Header = protocol.Header{Type: protocol.TypeSynced, ID: id}
	p.synced.HasMore, p.synced.AsOf = !p.Done(), p.asOf
	return fanout.AppendFrame(p.frames, &p.synced), p.Sync, nil
}

// cover adds what it can of one channel to the page, and reports whether that was all.
func (s *Service) cover(ctx context.Context, p *syncPage, view *channel.View) (bool, error) {
	cursor, known := p.request.Cursors[view.ID.ID]
	switch {
	case view.Member == nil:
		if known {
			p.synced.LostChannels = append(p.synced.LostChannels, view.ID.ID)
			p.listed += lostBytes + len(view.ID.ID)
		}
		return true, nil
	case known:
		if err := s.addEvents(ctx, p, view, cursor); err != nil || p.reached < p.through {
			return false, err
		}
	default:
		summary, err := s.summarize(ctx, view)
		if err != nil {
			return false, err
		}
		p.synced.NewChannels = append(p.synced.NewChannels, summary)
		p.listed += summaryBytes + view.Info.SizeVT()
	}
	for _, receipt := range view.Receipts(p.since) {
		p.synced.Receipts = append(p.synced.Receipts, receipt)
		p.listed += receiptBytes + len(receipt.ChannelID) + len(receipt.UserID)
	}
	return true, nil
}

func (s *Service) addEvents(ctx context.Context, p *syncPage, view *channel.View, cursor uint64) error {
	if p.through == 0 {
		p.reached, p.through = cursor, view.Head.Seq
	}
	sp := span{after: p.reached, through: p.through, limit: protocol.MaxPageItems, maxBytes: p.room()}
	if most := p.request.MaxPerChannel; most > 0 && most < p.through {
		sp.skipThrough = p.through - most
	}
	events, err := s.replay(ctx, p.caller, view, sp)
	for i := 0; i < len(events) && p.room() > 0; i++ {
		p.frames, p.reached = fanout.AppendFrame(p.frames, &events[i]), events[i].Seq
	}
	return err
}
