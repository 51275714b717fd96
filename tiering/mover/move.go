package mover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
)

const (
	firstPageEvents, pageEvents, pageBytes = 256, 4096, 1 << 20
	// Messages that disappear within goingSoon of being due are left hot.
	goingSoon = 24 * time.Hour
)

// moving is a due channel on its way to its cutoff.
type moving struct {
	*dueChannel
	// nextTS is at most that of its oldest hot event. It is zero once there is no more to do.
	nextTS   int64
	refusals int
	moved    bool
	failure  error
}

func (p *pass) moveDue(ctx context.Context) error {
	p.beginStage("moving events")
	return p.eachDue(ctx, store.AgeCold, p.moveBatch)
}

// moveBatch makes one file at a time, oldest year first, since a channel's segments must
// be committed in order.
func (p *pass) moveBatch(ctx context.Context, due []*dueChannel) (failure error) {
	left := make([]*moving, len(due))
	for i, c := range due {
		left[i] = &moving{dueChannel: c, nextTS: c.filedAt}
	}
	// One that was seen twice has moved along the index meanwhile.
	slices.SortFunc(left, func(a, b *moving) int { return cmp.Compare(a.id, b.id) })
	left = slices.CompactFunc(left, func(a, b *moving) bool { return a.id == b.id })
	if err := p.estimate(ctx, left); err != nil {
		return err
	}
	for len(left) > 0 {
		oldest := slices.MinFunc(left, func(a, b *moving) int { return cmp.Compare(a.nextTS, b.nextTS) })
		if oldest.refusals > 0 {
			retry.Sleep(ctx, retry.Backoff(firstPause, longestPause, oldest.refusals), nil)
		}
		yearEnd := time.Date(time.UnixMicro(oldest.nextTS).UTC().Year()+1, time.January, 1, 0, 0, 0, 0, time.UTC).UnixMicro() - 1
		if err := p.moveFile(ctx, slices.DeleteFunc(slices.Clone(left), func(c *moving) bool { return c.nextTS > yearEnd }), yearEnd); err != nil {
			return err
		}
		left = slices.DeleteFunc(left, func(c *moving) bool {
			failure = cmp.Or(failure, c.failure)
			return c.failure != nil || c.nextTS == 0 || c.nextTS > c.cutoff
		})
	}
	return failure
}

func idsOf(channels []*moving) []string {
	ids := make([]string, len(channels))
	for i, c := range channels {
		ids[i] = c.id
	}
	return ids
}

// estimate adds to the progress's total, as if each channel's events were evenly spread in time.
func (p *pass) estimate(ctx context.Context, channels []*moving) error {
	if p.report == nil {
		return nil
	}
	return p.eachView(ctx, idsOf(channels), func(i int, view *channel.View) bool {
		c := channels[i]
		share := min(1, float64(c.cutoff-c.nextTS+1)/float64(max(1, view.Head.GetTs()-c.nextTS)))
		p.advance(0, int64(share*float64(view.Head.GetSeq()-view.Marks.ColdThrough())))
		return true
	})
}

// moveFile moves as much of some channels as lies in one year and fits in one file.
func (p *pass) moveFile(ctx context.Context, channels []*moving, yearEnd int64) error {
	d, err := p.beginDraft(ctx)
	if err != nil {
		return err
	}
	defer d.end(ctx)
	err = p.eachView(ctx, idsOf(channels), func(i int, view *channel.View) bool {
		if err := p.copyHot(ctx, d, channels[i], view, min(channels[i].cutoff, yearEnd)); err != nil {
			channels[i].fail(p.unlessChanged(ctx, view, err))
		}
		return !d.full() && ctx.Err() == nil
	})
	if err != nil {
		return err
	}
	return d.commit(ctx)
}

func (c *moving) fail(err error) {
	if c.refusals++; !overtaken(err) || c.refusals == mostTries {
		c.failure = fmt.Errorf("move channel %s: %w", c.id, err)
	}
}

// copyHot adds a channel's oldest hot events, up to a ts, to the draft.
func (p *pass) copyHot(ctx context.Context, d *draft, c *moving, view *channel.View, until int64) error {
	if view.Info == nil {
		c.nextTS, c.filedAt = 0, 0
		return nil
	}
	if c.filedAt = view.Frontier(store.AgeCold).NextTs; c.filedAt == 0 || c.filedAt > until {
		c.nextTS = c.filedAt
		return nil
	}
	if view.Marks.GetDoomed().GetErasing() {
		return channel.Overtaken()
	}
	move := channel.NewMove(p.workspace)
	move.Basis, move.Segment = view.Marks.GetBasis(), &store.Segment{After: view.Marks.ColdThrough()}
	part := &part{channel: c.id, command: move, segment: move.Segment}
	var last *store.Event
	next, err := d.copy(ctx, part, p.Chat.History(view), view.Head.Seq, func(event *store.Event) bool {
		if event.Ts > until || d.full() || p.goesSoon(c, view, event) {
			return false
		}
		if last.GetBucket() != event.Bucket {
			move.Buckets = append(move.Buckets, event.Bucket)
		}
		last = event
		return true
	})
	if err != nil {
		return err
	}
	p.advance(part.events, 0)
	move.Frontier, move.HotBytes = frontierBetween(last, next, view.Head), part.encoded
	nextTS := move.Frontier.NextTs
	if next != nil && p.goesSoon(c, view, next) {
		nextTS = 0
	}
	s := move.Segment
	if s.Through, s.LastTs = move.Frontier.Last.Seq, move.Frontier.Last.Ts; s.Through == s.After {
		c.nextTS = nextTS
		return nil
	}
	s.Passed = view.Marks.Passed(s.After, s.Through)
	d.add(part, func(accepted bool) {
		if !accepted {
			c.fail(channel.Overtaken())
			return
		}
		if part.events > 0 && !c.moved {
			c.moved = true
			p.counts.MovedChannels++
		}
		p.counts.MovedEvents, p.counts.MovedMessages = p.counts.MovedEvents+part.events, p.counts.MovedMessages+s.Messages
		// With no next event, the owner files the channel under one that came after the view.
		c.nextTS, c.filedAt, c.refusals = nextTS, move.Frontier.NextTs, 0
	})
	return nil
}

func (p *pass) goesSoon(c *moving, view *channel.View, event *store.Event) bool {
	period := view.Marks.PeriodOf(event.Seq)
	return period.GetLifetime() != 0 && event.Seq > period.Expired.GetSeq() && c.cutoff+period.Lifetime <= int64(p.began)+goingSoon.Microseconds()
}

// frontierBetween returns the frontier just before next, the first event that exists and
// stays hot, or at the head if there is none. last is the one before it that exists, or nil.
func frontierBetween(last, next *store.Event, head *store.Head) *store.Frontier {
	if next == nil {
		return &store.Frontier{Last: head.Point()}
	}
	if last != nil && last.Seq == next.Seq-1 {
		return &store.Frontier{Last: last.Point(), NextTs: next.Ts}
	}
	point := next.Point()
	if point.Seq, point.Ts = point.Seq-1, point.Ts-1; next.IsMessage() {
		point.MessageCount--
	} else if next.IsPost() {
		point.Replies--
	}
	return &store.Frontier{Last: point, NextTs: next.Ts}
}
