package mover

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
)

// applyRetention hides what has expired, and destroys what the policy lets go. Cold files keep
// their rows until they are written again.
func (p *pass) applyRetention(ctx context.Context) error {
	p.beginStage("applying retention")
	failure := p.eachDue(ctx, store.AgeHorizon, func(ctx context.Context, due []*dueChannel) error {
		ids := make([]string, len(due))
		for i, c := range due {
			ids[i] = c.id
		}
		return p.sweep(ctx, ids, func(i int, view *channel.View) { due[i].filedAt = view.Frontier(store.AgeHorizon).NextTs })
	})
	unswept, err := p.Unswept(ctx, p.workspace)
	for batch := range slices.Chunk(unswept, batchChannels) {
		ids := make([]string, len(batch))
		for i, id := range batch {
			ids[i] = id.ID
		}
		failure = cmp.Or(failure, p.sweep(ctx, ids, func(int, *channel.View) {}))
	}
	return cmp.Or(failure, err)
}

// sweep shows swept each channel as it is afterwards.
func (p *pass) sweep(ctx context.Context, names []string, swept func(i int, view *channel.View)) error {
	p.advance(0, int64(len(names)))
	ids, before := make([]store.ChannelID, len(names)), make([]*store.Marks, len(names))
	err := p.eachView(ctx, names, func(i int, view *channel.View) bool {
		ids[i], before[i] = view.ID, view.Marks
		p.yield(ctx)
		return true
	})
	if err != nil {
		return err
	}
	failure := p.Chat.SweepNow(ctx, ids)
	err = p.eachView(ctx, names, func(i int, view *channel.View) bool {
		passed := view.Marks.Passed(0, math.MaxUint64) - before[i].Passed(0, math.MaxUint64)
		if passed > 0 || view.Marks.GetSpared() < before[i].GetSpared() {
			p.counts.SweptChannels++
		}
		p.counts.ExpiredEvents += int64(passed)
		swept(i, view)
		return true
	})
	p.advance(int64(len(names)), 0)
	return cmp.Or(failure, err)
}
