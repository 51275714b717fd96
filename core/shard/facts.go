package shard

import (
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
)

// A channel forgets what it has looked up at restingFactBytes if nothing waits, and
// otherwise at busyFactBytes.
const restingFactBytes, busyFactBytes = 32 << 10, 8 << 20

// lookUpFacts reads what a channel's first waiting command wanted, and what those
// behind it would. The channel changes no further meanwhile, so all of it stays true.
func (s *shard) lookUpFacts(ch *resident, tx *channel.Tx) {
	for _, r := range ch.waiting[1:min(len(ch.waiting), maxLookedUp)] {
		tx.Rehearse(r.Command)
	}
	// The rows that tx wrote are among the facts already.
	view := &channel.View{ID: ch.ID, Tail: ch.Tail, Rows: ch.rows}
	if view.Summary = ch.Summary; tx.Change != nil {
		view.Tail = slices.Concat(ch.Tail, tx.Change.Events)
	}
	wanted := tx.Wanted
	s.fetch(ch, func(ctx context.Context) (func(), error) {
		found, err := history.Reader{Store: s.Store, View: view}.LookUp(ctx, wanted)
		return func() { ch.Facts.Learn(found) }, err
	})
}

// trimFacts is called when all that the channel has decided is committed. Rows that
// were written are then in its unprojected rows, unless a lookup began before that.
func (s *shard) trimFacts(ch *resident) {
	if size := ch.Facts.Bytes(); !s.isBlocked(ch) && (size > busyFactBytes || (size > restingFactBytes && len(ch.waiting) == 0)) {
		ch.Facts = channel.Facts{}
	}
}
