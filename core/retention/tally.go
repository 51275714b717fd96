package retention

import (
	"context"
	"slices"
	"sort"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// tally counts one channel by its running counts, so it reads a few events at any size.
type tally struct {
	*surveyor
	history history.Reader
}

// stretch is some messages, and the time in which they were sent.
type stretch struct {
	messages int64
	policy.Span
}

func extentOf(messages int64) protocol.Extent {
	return protocol.Extent{Messages: messages, Channels: min(messages, 1)}
}

func (t tally) effect(ctx context.Context) (effect protocol.RetentionEffect, _ error) {
	view := t.history.View
	l, horizon := level{channel.KindOf(view.Info), view.ID.ID}, view.Frontier(store.AgeHorizon)
	expiring, reached, err := t.liveThrough(ctx, horizon.Last, t.cutoff(store.AgeHorizon, l))
	if err != nil {
		return effect, err
	}
	going := []stretch{{expiring, policy.Span{From: horizon.NextTs, Through: reached.GetTs()}}}
	for _, period := range view.Marks.GetPeriods() {
		hidden, err := t.hiddenIn(ctx, period)
		if err != nil {
			return effect, err
		}
		going = append(going, hidden)
	}
	going = slices.DeleteFunc(going, func(s stretch) bool { return s.messages == 0 })
	for _, s := range going {
		effect.Destroy = extentOf(effect.Destroy.Messages + s.messages)
	}
	if effect.Holds, err = t.holdsOver(ctx, going); err != nil || view.Info.Temporary {
		return effect, err
	}
	if cold := view.Frontier(store.AgeCold).Last; cold.GetSeq() > reached.GetSeq() {
		reached = cold
	}
	moving, _, err := t.liveThrough(ctx, reached, t.cutoff(store.AgeCold, l))
	effect.Move = extentOf(moving)
	return effect, err
}

// liveThrough counts the messages after a point and up to a time that have not expired,
// and returns the point that it reached.
func (t tally) liveThrough(ctx context.Context, from *store.Point, ts int64) (int64, *store.Point, error) {
	if ts <= from.GetTs() {
		return 0, from, nil
	}
	seq, _, err := t.history.SeqAt(ctx, ts)
	if err != nil || seq <= from.GetSeq() {
		return 0, from, err
	}
	marks := t.history.View.Marks
	to := marks.ExpiredIn(seq).GetExpired()
	if to == nil {
		events, err := t.history.EventsAt(ctx, []uint64{seq})
		if err != nil {
			return 0, from, err
		}
		to = events[0].Point()
	}
	messages := int64(to.Posts()) - int64(from.Posts())
	for _, period := range marks.GetPeriods() {
		if period.HasExpired() && period.Expired.Seq > from.GetSeq() && period.Expired.Seq <= to.Seq {
			messages -= int64(period.Expired.Posts()) - int64(max(period.Start.Posts(), from.Posts()))
		}
	}
	return max(messages, 0), to, nil
}

// hiddenIn returns those of a period's hidden messages whose waiting is over.
func (t tally) hiddenIn(ctx context.Context, period *store.Period) (_ stretch, failure error) {
	view := t.history.View
	eventAt := func(offset int) *store.Event {
		events, err := t.history.EventsAt(ctx, []uint64{period.Destroyed + 1 + uint64(offset)})
		if err != nil {
			failure = err
			return new(store.Event)
		}
		return events[0]
	}
	ready := func(p *policy.Policy) int {
		judge := p.Judge(channel.KindOf(view.Info), view.ID.ID, func(string) []*store.Stay { return nil })
		return sort.Search(int(period.Expired.GetSeq()-period.Destroyed), func(offset int) bool {
			return failure != nil || judge.Decide(channel.SubjectOf(view.Summary, eventAt(offset))).From > int64(t.now)
		})
	}
	anyway, all := 0, ready(t.Policy)
	if t.Before != nil {
		anyway = ready(t.Before)
	}
	if all <= anyway {
		return stretch{}, failure
	}
	first, last := eventAt(anyway), eventAt(all-1)
	messages := int64(last.Point().Posts()) - int64(first.Point().Posts())
	if first.IsPost() {
		messages++
	}
	return stretch{messages, policy.Span{From: first.Ts, Through: last.Ts}}, failure
}

// holdsOver returns the matters of the holds that cover any of some stretches.
func (t tally) holdsOver(ctx context.Context, stretches []stretch) (matters []string, err error) {
	var stays map[string][]*store.Stay
	if custodians := t.Policy.Custodians(); custodians != nil && len(stretches) > 0 {
		stays, err = t.Chat.Stays(ctx, t.history.View, custodians)
	}
	for _, hold := range t.Policy.Holds {
		coverage := policy.CoverageOf(&hold.Scope, t.history.View.ID.ID, func(user string) []*store.Stay { return stays[user] })
		if slices.ContainsFunc(stretches, func(s stretch) bool { return slices.ContainsFunc(coverage.Spans, s.Overlaps) }) {
			matters = append(matters, hold.Matter)
		}
	}
	return matters, err
}
