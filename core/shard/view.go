package shard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// peek asks a shard's loop for views of the channels that it has in memory.
type peek struct {
	query channel.Query
	// views have their ID set. The loop fills those that it can.
	views []*channel.View
	// unfenced, if set, is the position at which the asker must check the fence itself.
	unfenced uint64
	done     chan error // capacity 1
}

// answerPeeks runs after a batch, when memory holds only what is committed, or while
// one is stalled, when that is true of the channels outside it.
func (s *shard) answerPeeks(peeks []*peek, fenced bool) (emptied []*peek) {
	return consume(peeks, func(p *peek) {
		if !fenced {
			p.unfenced = s.position
		}
		p.done <- s.fill(p)
	})
}

func refusePeeks(peeks []*peek, err error) (emptied []*peek) {
	return consume(peeks, func(p *peek) { p.done <- err })
}

func (s *shard) fill(p *peek) error {
	for _, view := range p.views {
		ch := s.channels[view.ID]
		if ch == nil || ch.Info == nil {
			continue
		}
		if ch.dirty {
			return s.inFlight.overdue
		}
		view.Summary, view.Member, view.Tail, view.Rows = ch.Summary, ch.Members[p.query.User], ch.Tail, ch.rows
		if p.query.WantsMembers(view) {
			view.Members = slices.Collect(maps.Values(ch.Members))
		}
	}
	return nil
}

// Views returns a view of each of a workspace's channels, in the order given. It
// brings no channel into memory, but one in which something has just expired.
func (set *Set) Views(ctx context.Context, workspace string, ids []string, query channel.Query) ([]*channel.View, error) {
	views := make([]*channel.View, len(ids))
	byShard := make(map[*shard][]*channel.View)
	for i, id := range ids {
		views[i] = &channel.View{ID: store.ChannelID{Workspace: workspace, ID: id}}
		s, err := set.shardOf(views[i].ID)
		if err != nil {
			return nil, err
		}
		byShard[s] = append(byShard[s], views[i])
	}
	asking, ctx := errgroup.WithContext(ctx)
	for s, views := range byShard {
		asking.Go(func() error { return s.view(ctx, views, query) })
	}
	return views, asking.Wait()
}

// view fills views, on the asker's goroutine.
func (s *shard) view(ctx context.Context, views []*channel.View, query channel.Query) error {
	now := protocol.TSOf(s.Now())
	err := s.viewAsIs(ctx, views, query)
	if err == nil {
		err = s.hideExpired(ctx, views, query, now)
	}
	if err != nil {
		return err
	}
	for _, view := range views {
		if view.Info.GetDeletedTs() != 0 {
			view.Member, view.Members = nil, nil
		}
		if query.Brief && view.Badge().Whole() {
			view.Tail, view.Rows = nil, nil
		}
	}
	return nil
}

// hideExpired makes expiry exact without any reader having to know the time.
func (s *shard) hideExpired(ctx context.Context, views []*channel.View, query channel.Query, now protocol.TS) error {
	var waiting, due []*channel.View
	var waiters []Waiter
	for _, view := range views {
		if view.Marks.ExpiryDue(int64(now)) {
			waiter := NewWaiter()
			// It is not shed: reads go on under load, and each has a goroutine that bounds it.
			if err := s.inbox.add([]*Request{{Channel: view.ID, Command: &channel.Expire{At: now}, Replier: waiter}}); err != nil {
				return err
			}
			*view, waiting, waiters = channel.View{ID: view.ID}, append(waiting, view), append(waiters, waiter)
		}
	}
	for i, waiter := range waiters {
		switch _, err := waiter.Wait(ctx); {
		case err == nil:
			due = append(due, waiting[i])
		case errors.Is(err, ErrNotOwner) || ctx.Err() != nil:
			return err
		default: // on a full disk, the other channels can still be read
			waiting[i].Unreachable = []string{s.Region}
		}
	}
	if due == nil {
		return nil
	}
	return s.viewAsIs(ctx, due, query)
}

func (s *shard) viewAsIs(ctx context.Context, views []*channel.View, query channel.Query) error {
	p := &peek{query: query, views: views, done: make(chan error, 1)}
	err := s.inbox.post(func(m *mail) { m.peeks = append(m.peeks, p) })
	if err != nil {
		return err
	}
	select {
	case err = <-p.done:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err == nil && p.unfenced != 0 {
		if err = s.Store.CheckFence(ctx, s.number, p.unfenced); errors.Is(err, store.ErrConflict) {
			return ErrNotOwner
		}
	}
	if err != nil {
		return err
	}
	if err := s.readViews(ctx, slices.DeleteFunc(slices.Clone(views), func(v *channel.View) bool { return v.Info != nil }), query); err != nil {
		return fmt.Errorf("read channels of shard %d: %w", s.number, err)
	}
	return nil
}

// readViews fills views of channels that are not in memory, so whole in the store.
func (s *shard) readViews(ctx context.Context, views []*channel.View, query channel.Query) error {
	if len(views) == 0 {
		return nil
	}
	ids := make([]string, len(views))
	for i, view := range views {
		ids[i] = view.ID.ID
	}
	seats, err := s.Store.Seats(ctx, s.number, views[0].ID.Workspace, ids, query.User)
	for i := 0; err == nil && i < len(views); i++ {
		view := views[i]
		if view.Seat = seats[i]; query.WantsMembers(view) {
			view.Members, err = s.Store.Members(ctx, view.ID, "", protocol.MaxGroupMembers)
		}
	}
	return err
}
