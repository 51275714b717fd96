package shard

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// peek asks a shard's loop for views of the channels that it has in memory.
type peek struct {
	query channel.Query
	// views have their ID set. The loop fills those that it can.
	views []*channel.View
	done  chan error // capacity 1
}

// answerPeeks runs between commits, when memory holds only what is committed, or
// while a commit is stalled, when that is true of the channels outside it.
func (s *shard) answerPeeks() {
	s.peeks = consume(s.peeks, func(p *peek) { p.done <- s.fill(p) })
}

func (s *shard) fill(p *peek) error {
	if s.halted != nil {
		return s.halted
	}
	for _, view := range p.views {
		ch := s.channels[view.ID]
		if ch == nil || ch.Info == nil {
			continue
		}
		if ch.dirty {
			return s.stalled()
		}
		view.Info, view.Head, view.Member, view.Tail = ch.Info, ch.Head, ch.Members[p.query.User], ch.tail
		if p.query.WantsMembers(view) {
			view.Members = slices.Collect(maps.Values(ch.Members))
		}
	}
	return nil
}

// Views returns a view of each of a workspace's channels, in the order given. It
// brings no channel into memory.
func (set *Set) Views(ctx context.Context, workspace string, ids []string, query channel.Query) ([]*channel.View, error) {
	views := make([]*channel.View, len(ids))
	peeks := make(map[*shard]*peek)
	for i, id := range ids {
		views[i] = &channel.View{ID: store.ChannelID{Workspace: workspace, ID: id}}
		owner := set.owner(views[i].ID)
		if peeks[owner] == nil {
			peeks[owner] = &peek{query: query, done: make(chan error, 1)}
		}
		peeks[owner].views = append(peeks[owner].views, views[i])
	}
	for owner, p := range peeks {
		if err := owner.inbox.post(func(m *mail) { m.peeks = append(m.peeks, p) }); err != nil {
			return nil, err
		}
	}
	for _, p := range peeks {
		select {
		case err := <-p.done:
			if err != nil {
				return nil, err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	for _, view := range views {
		if view.Info == nil {
			if err := readView(ctx, set.store, set.owner(view.ID).number, view, query); err != nil {
				return nil, fmt.Errorf("read channel %s: %w", view.ID.ID, err)
			}
		}
	}
	return views, nil
}

func readView(ctx context.Context, from store.Channels, shard int, view *channel.View, query channel.Query) error {
	seats, err := from.Seats(ctx, shard, view.ID.Workspace, []string{view.ID.ID}, query.User)
	if err != nil {
		return err
	}
	if view.Info, view.Head, view.Member = seats[0].Info, seats[0].Head, seats[0].Member; query.WantsMembers(view) {
		view.Members, err = from.Members(ctx, view.ID, "", protocol.MaxGroupMembers)
	}
	return err
}
