package channel

import (
	"cmp"
	"math"

	"google.golang.org/protobuf/proto"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxPeriods bounds how often disappear_after is set in one channel.
const maxPeriods = 250

// lifetimeOf returns how long the server keeps a channel's new events, or zero for ever.
func lifetimeOf(info *store.Info) int64 {
	if info.Temporary {
		return store.Earlier(info.DisappearAfter, protocol.TemporaryLifetime.Microseconds())
	}
	return info.DisappearAfter
}

func (s *State) openPeriodNow() *store.Period { return s.Marks.PeriodOf(math.MaxUint64) }

// checkSamePeriod keeps a message's revisions and replies in its own period, so that
// none outlives it by more than their own age, and no reply goes before its root.
func (s *State) checkSamePeriod(m message, act string) error {
	if s.Marks.PeriodOf(m.Seq) != s.openPeriodNow() {
		return protocol.Errorf(protocol.CodeConflict, "this message cannot be %s: disappear_after has changed since it was sent", act)
	}
	return nil
}

func (s *State) checkNewPeriod(c Caller, info *store.Info) error {
	if info.DisappearAfter == 0 && !info.Temporary {
		return nil
	}
	if len(s.Marks.GetPeriods()) >= maxPeriods {
		return protocol.Errorf(protocol.CodeConflict, "disappear_after has been set %d times in this channel, which is the limit", maxPeriods)
	}
	return c.allowed(c.Settings.MembersCanMakeEphemeral, "make temporary or disappearing chats")
}

func (tx *Tx) closePeriod() {
	if tx.openPeriodNow() == nil {
		return
	}
	marks := tx.marks()
	if period := tx.openPeriodNow(); period.Start.Seq < tx.Head.Seq {
		period.End = tx.Head.Seq
	} else {
		marks.Periods = without(marks.Periods, period)
	}
}

// openPeriod has the events after this one expire, if the channel's options say so.
func (tx *Tx) openPeriod(after *store.Event) {
	if lifetime := lifetimeOf(tx.Info); lifetime != 0 {
		tx.marks().Periods = append(tx.marks().Periods, &store.Period{
			Lifetime: lifetime, Start: after.Point(), PreviousMessage: tx.Head.LastMessageSeq,
			Expired: after.Point(), Ripe: after.Seq, Destroyed: after.Seq,
		})
	}
}

// scheduleExpiry is given each event as it is appended.
func (tx *Tx) scheduleExpiry(event *store.Event) {
	period := tx.openPeriodNow()
	if period == nil {
		return
	}
	if event.IsPost() && tx.Info.DisappearAfter != 0 {
		event.ExpiresTs = event.Ts + tx.Info.DisappearAfter
	}
	if event.Seq == period.Expired.Seq+1 {
		tx.marks().ExpireAt = store.Earlier(tx.Marks.ExpireAt, event.Ts+period.Lifetime)
	}
}

// expireEverything hides a deleted channel's log.
func (tx *Tx) expireEverything() {
	tx.closePeriod()
	marks := tx.marks()
	hideThrough(marks, tx.Head.Point())
	tx.putFrontier(store.AgeHorizon, &store.Frontier{Last: tx.Head.Point()})
	marks.ExpireAt, marks.CheckDelivery = 0, false
	tx.scheduleDestruction()
}

// ExpiryDue reports whether a channel has an event that should be hidden by now, and is not.
func ExpiryDue(id store.ChannelID, summary store.Summary, p *policy.Policy, now protocol.TS) bool {
	if summary.Marks.ExpiryDue(int64(now)) {
		return true
	}
	cutoff := p.Cutoff(store.AgeHorizon, KindOf(summary.Info), id.ID, now)
	return cutoff != 0 && summary.Info != nil && summary.Frontier(store.AgeHorizon).Behind(cutoff)
}

// Expire hides what has outlived its period or retention, or in a temporary channel has
// reached every device. Only the server itself asks it, and it adds no event.
type Expire struct {
	Caller `json:"-"`
	reads
	At protocol.TS
	// HotOnly leaves for later what cannot be found without reading cold files.
	HotOnly bool `json:",omitzero"`
	// Devices has every member's known devices, if delivery is to be checked.
	Devices map[string][]string `json:",omitzero"`
}

// Keys implements [Command]. It acts on the channel as it finds it, so it needs none.
func (*Expire) Keys() Keys { return Keys{} }

func (e *Expire) decide(tx *Tx) (Result, error) {
	if tx.Info == nil || tx.Info.DeletedTs != 0 {
		return Result{}, nil
	}
	was := cmp.Or(tx.Marks, new(store.Marks))
	marks := was.CloneVT()
	var horizon *store.Frontier
	if cutoff := tx.cutoff(e.At); tx.Frontier(store.AgeHorizon).Behind(cutoff) && e.canFind(tx, cutoff) {
		if horizon = tx.horizonAt(cutoff); horizon != nil {
			hideThrough(marks, horizon.Last)
		}
	}
	e.expirePeriods(tx, marks)
	last := tx.Last
	if tx.unknown == nil && marks.ExpiredIn(last.GetSeq()) != nil {
		last = tx.lastLive(marks, 0, last.Seq)
	}
	if err := tx.doneReading(); err != nil || (horizon == nil && proto.Equal(marks, was)) {
		return Result{}, err
	}
	tx.change().Marks, tx.Marks = marks, marks
	if horizon != nil {
		tx.putFrontier(store.AgeHorizon, horizon)
	}
	if last != tx.Last {
		tx.putLast(last)
	}
	if marks.DestroyAt == 0 || marks.DestroyAt > int64(tx.Now)+GatheringTime.Microseconds() {
		tx.scheduleDestruction()
	}
	return tx.result(true), nil
}

func (e *Expire) canFind(tx *Tx, ts int64) bool {
	return !e.HotOnly || ts > tx.Frontier(store.AgeCold).Last.Ts
}

func (e *Expire) expirePeriods(tx *Tx, marks *store.Marks) {
	delivered, checked := tx.delivered(e.Devices)
	marks.ExpireAt, marks.CheckDelivery = 0, marks.CheckDelivery && !checked
	switch {
	case !checked:
		delivered = 0
	case delivered < marks.ChangesThrough:
		delivered = min(delivered, marks.ChangedFrom-1)
	default:
		marks.ChangedFrom, marks.ChangesThrough = 0, 0
	}
	for _, period := range marks.Periods {
		end, cutoff := cmp.Or(period.End, tx.Head.Seq), int64(e.At)-period.Lifetime
		if period.Expired.Seq == end {
			continue
		}
		if !e.canFind(tx, cutoff) && period.Expired.Seq < marks.ColdThrough() {
			marks.ExpireAt = store.Earlier(marks.ExpireAt, tx.Marks.ExpireAt)
			continue
		}
		reached := delivered
		if cutoff > period.Expired.Ts {
			reached = max(reached, tx.seqAt(cutoff))
		}
		if through := min(end, reached); through > period.Expired.Seq {
			period.Expired = tx.pointAt(through)
		}
		if tx.unknown == nil && period.Expired.Seq < end {
			marks.ExpireAt = store.Earlier(marks.ExpireAt, tx.event(period.Expired.Seq+1).GetTs()+period.Lifetime)
		}
	}
}
