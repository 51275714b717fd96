package shard

import (
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/protocol"
)

// A channel forgets what it has looked up at restingFactBytes if nothing waits, and
// otherwise at busyFactBytes.
const restingFactBytes, busyFactBytes = 32 << 10, 8 << 20

// lookUpFacts reads what a channel's first waiting command wanted, and what those
// behind it would. The channel changes no further meanwhile, so all of it stays true.
func (s *shard) lookUpFacts(ch *resident, tx *channel.Tx) {
	first, alone := ch.waiting[0], len(ch.waiting) == 1 || ch.looksUpAlone == ch.waiting[0]
	for i := 1; !alone && i < min(len(ch.waiting), maxLookedUp); i++ {
		tx.Rehearse(ch.waiting[i].Command)
	}
	// The rows that tx wrote are among the facts already.
	view := &channel.View{ID: ch.ID, Tail: ch.Tail, Rows: ch.rows}
	if view.Summary = ch.Summary; tx.Change != nil {
		view.Tail = slices.Concat(ch.Tail, tx.Change.Events)
	}
	wanted := tx.Wanted
	s.fetch(ch, func(ctx context.Context) (func(), error) {
		found, err := history.Reader{Store: s.Tiers(), View: view}.LookUp(ctx, wanted)
		failure := protocol.ColdFailure(err)
		if failure == nil {
			return func() { ch.Facts.Learn(found) }, err
		}
		// A cold file that cannot be read fails only the commands that need it.
		return func() {
			if !alone {
				ch.looksUpAlone = first
			} else if len(ch.waiting) > 0 && ch.waiting[0] == first {
				s.answer(&reply{request: ch.pop(), err: failure})
			}
		}, nil
	})
}

// trimFacts is called when all that the channel has decided is committed. Rows that
// were written are then in its unprojected rows, unless a lookup began before that.
func (s *shard) trimFacts(ch *resident) {
	if size := ch.Facts.Bytes(); !s.isBlocked(ch) && (size > busyFactBytes || (size > restingFactBytes && len(ch.waiting) == 0)) {
		ch.Facts = channel.Facts{}
	}
}
