package shard

import (
	"context"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/core/store"
)

// memberPage is how many members a load reads at a time.
const memberPage = 5000

// resident is a channel in its shard's memory, owned by the loop.
//
// Invariant: a channel leaves memory only when the store has all of it, so the
// store is current for any channel that is not resident and loaded.
type resident struct {
	channel.State
	loaded   bool
	keys     keyIndex
	audience fanout.Audience
	// rows are the committed changes to rows that are not yet projected. Like the tail,
	// they are only ever appended to or replaced.
	rows []*store.Row
	// unprojected is the last commit that changed the channel, or zero once the store has it.
	unprojected uint64

	waiting []*Request // in order of arrival
	queued  bool       // whether it is in shard.runnable
	dirty   bool       // whether State is ahead of the journal
	held    *heldChange
	// looksUpAlone is a request whose lookup failed while it was shared with others.
	looksUpAlone *Request

	usedTick int
}

// heldChange is an indexed change that waits to be projected, so that whoever
// hears of it finds it in the store's indexes.
type heldChange struct {
	tx    *channel.Tx
	reply reply
}

func (s *shard) enqueue(r *Request) {
	if s.halted {
		s.answer(&reply{request: r, err: ErrNotOwner})
		return
	}
	ch := s.channels[r.Channel]
	if ch == nil {
		ch = &resident{State: channel.State{ID: r.Channel}, usedTick: s.ticks - idleTicks}
		s.channels[r.Channel] = ch
	}
	if r.tick, r.arrival = s.ticks, s.meter.arrived(); !channel.Maintains(r.Command) {
		ch.usedTick = s.ticks
	} else {
		ch.usedTick = max(ch.usedTick, s.ticks-idleTicks+visitTicks)
	}
	ch.waiting = append(ch.waiting, r)
	s.schedule(ch)
}

func (s *shard) isBlocked(ch *resident) bool {
	_, blocked := s.blocked[ch]
	return blocked
}

// schedule gives a channel's waiting requests a turn, once it is loaded.
func (s *shard) schedule(ch *resident) {
	switch {
	case ch.queued || len(ch.waiting) == 0 || s.isBlocked(ch):
	case ch.loaded:
		ch.queued = true
		s.runnable = append(s.runnable, ch)
	default:
		id, day := ch.ID, store.DayOf(s.now())
		s.fetch(ch, func(ctx context.Context) (func(), error) {
			state, keys, err := load(ctx, s.Store, id, day)
			return func() { ch.State, ch.keys, ch.loaded = state, keys, true }, err
		})
	}
}

// fetch blocks a channel while read runs beside the loop, and then runs what read
// returned on the loop.
func (s *shard) fetch(ch *resident, read func(context.Context) (apply func(), err error)) {
	s.blocked[ch] = struct{}{}
	s.tasks.Go(func() {
		select {
		case s.fetches <- struct{}{}:
		case <-s.ctx.Done():
			return
		}
		apply, err := read(s.ctx)
		<-s.fetches
		s.inbox.complete(func() {
			if err == nil {
				apply()
			} else {
				s.Logger.Error("cannot read a channel", "workspace", ch.ID.Workspace, "channel", ch.ID.ID, "error", err)
				s.refuse(ch, Refusal(err), s.ticks)
			}
			s.unblock(ch)
		})
	})
}

func (s *shard) unblock(ch *resident) {
	delete(s.blocked, ch)
	s.schedule(ch)
}

func load(ctx context.Context, from store.Store, id store.ChannelID, day store.Day) (state channel.State, keys keyIndex, err error) {
	state = channel.State{ID: id, Members: make(map[string]*store.Member)}
	if state.Summary, err = from.Channel(ctx, id); err != nil || state.Info == nil {
		return state, keys, err
	}
	for after, more := "", true; more; {
		members, err := from.Members(ctx, id, after, memberPage)
		if err != nil {
			return state, keys, fmt.Errorf("read members: %w", err)
		}
		for _, member := range members {
			state.Members[member.UserId], after = member, member.UserId
		}
		more = len(members) == memberPage
	}
	return state, keys, keys.load(ctx, from, id, day)
}

// evict drops a channel from memory, unless something still depends on it.
func (s *shard) evict(ch *resident) {
	if len(ch.waiting) == 0 && !ch.queued && !ch.dirty && ch.unprojected == 0 && !s.isBlocked(ch) {
		delete(s.channels, ch.ID)
	}
}

// projected lets go of what the store now has.
func (s *shard) projected(p *store.Projection) {
	for id, rows := range p.Channels {
		ch := s.channels[id]
		ch.Tail, ch.rows = slices.Clone(ch.Tail[len(rows.Events):]), slices.Clone(ch.rows[rows.RowChanges:])
		ch.keys.dropRecent(rows.Head.Seq)
		if ch.unprojected > p.Checkpoint.Position {
			continue
		}
		ch.unprojected, ch.Tail, ch.rows = 0, nil, nil
		// A dirty channel's held change is in a commit that is still in flight.
		if held := ch.held; held != nil && !ch.dirty {
			ch.held = nil
			s.held--
			s.answer(&held.reply)
			s.out.Announce(s.Directory, &ch.audience, held.tx)
			s.unblock(ch)
			s.trimFacts(ch)
		}
	}
}

// refuseWaiting refuses every undecided request that arrived by that tick.
func (s *shard) refuseWaiting(err error, arrivedBy int) {
	for _, ch := range s.runnable {
		s.refuse(ch, err, arrivedBy)
	}
	for ch := range s.blocked {
		s.refuse(ch, err, arrivedBy)
	}
}

// refuseHeld stops changes of members that arrived by that tick from waiting for
// their outcome. They are still announced if they are projected.
func (s *shard) refuseHeld(err error, arrivedBy int) {
	for ch := range s.blocked {
		if held := ch.held; held != nil && held.reply.request != nil && held.reply.request.tick <= arrivedBy {
			held.reply.err = err
			s.answer(&held.reply)
		}
	}
}

func (s *shard) refuse(ch *resident, err error, arrivedBy int) {
	for len(ch.waiting) > 0 && ch.waiting[0].tick <= arrivedBy {
		s.answer(&reply{request: ch.pop(), err: err})
	}
}

func (ch *resident) pop() *Request {
	first := ch.waiting[0]
	ch.waiting[0] = nil
	if len(ch.waiting) == 1 {
		ch.waiting = ch.waiting[:0] // keep the slot for the next request
	} else {
		ch.waiting = ch.waiting[1:]
	}
	return first
}
