package shard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// peek is answered after the next batch: with views of the channels that the shard has in
// memory, or to say that the batch holds a policy.
type peek struct {
	adoption *adoption
	query    channel.Query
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
		if !fenced && p.adoption != nil {
			p.done <- s.inFlight.overdue
			return
		}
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
	asked := time.Now()
	for i, id := range ids {
		views[i] = &channel.View{ID: store.ChannelID{Workspace: workspace, ID: id}, Asked: asked}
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
	p := s.committedTenant(views[0].ID.Workspace).getPolicy()
	var due []*channel.View
	for _, view := range views {
		if channel.ExpiryDue(view.ID, view.Summary, p, now) {
			*view, due = channel.View{ID: view.ID, Asked: view.Asked}, append(due, view)
		}
	}
	if due == nil {
		return nil
	}
	cold, err := s.expire(ctx, due, &channel.Expire{At: now})
	if err == nil && cold != nil {
		_, err = s.expire(ctx, cold, &channel.Expire{At: now, HotOnly: true})
	}
	if err != nil {
		return err
	}
	if err := s.viewAsIs(ctx, slices.DeleteFunc(due, func(v *channel.View) bool { return v.Unreachable != nil }), query); err != nil {
		return err
	}
	for _, view := range cold {
		if view.Last.GetSeq() <= view.Marks.ColdThrough() {
			view.Last = nil
		}
	}
	return nil
}

// expire runs a command in each view's channel. It marks the views of those where it
// failed, and returns those where a cold file was the cause.
func (s *shard) expire(ctx context.Context, views []*channel.View, command *channel.Expire) (cold []*channel.View, _ error) {
	requests := make([]*Request, len(views))
	for i, view := range views {
		requests[i] = &Request{Channel: view.ID, Command: command, Replier: NewWaiter()}
	}
	// They are not shed: reads go on under load, and each has a goroutine that bounds it.
	if err := s.inbox.add(requests); err != nil {
		return nil, err
	}
	for i, view := range views {
		switch _, err := requests[i].Replier.(Waiter).Wait(ctx); {
		case err == nil:
		case errors.Is(err, ErrNotOwner) || ctx.Err() != nil:
			return nil, err
		case protocol.ColdFailure(err) != nil && !command.HotOnly:
			view.ColdFailure, cold = protocol.ColdFailure(err), append(cold, view)
		default: // on a full disk, the other channels can still be read
			view.Unreachable = []string{s.Region}
		}
	}
	return cold, nil
}

// await has the loop answer a peek.
func (s *shard) await(ctx context.Context, p *peek) error {
	p.done = make(chan error, 1)
	if err := s.inbox.post(func(m *mail) { m.peeks = append(m.peeks, p) }); err != nil {
		return err
	}
	select {
	case err := <-p.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *shard) viewAsIs(ctx context.Context, views []*channel.View, query channel.Query) error {
	p := &peek{query: query, views: views}
	err := s.await(ctx, p)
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
