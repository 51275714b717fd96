package channel

import (
	"cmp"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxPeriods bounds how often disappear_after is set in one channel.
const maxPeriods = 250

func microseconds(d protocol.Duration) int64 { return time.Duration(d).Microseconds() }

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
			Lifetime: lifetime, Start: pointOf(after), PreviousMessage: tx.Head.LastMessageSeq,
			Expired: pointOf(after), Ripe: after.Seq, Destroyed: after.Seq,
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

// expireEverything covers a deleted channel's log with periods that have expired.
func (tx *Tx) expireEverything() {
	tx.closePeriod()
	marks := tx.marks()
	var periods []*store.Period
	var covered uint64
	coverThrough := func(seq uint64) {
		if seq > covered {
			periods = append(periods, &store.Period{Start: &store.Point{Seq: covered}, End: seq, Ripe: covered, Destroyed: covered})
		}
	}
	for _, period := range marks.Periods {
		coverThrough(period.Start.Seq)
		periods, covered = append(periods, period), period.End
	}
	coverThrough(tx.Head.Seq)
	for _, period := range periods {
		period.Expired = &store.Point{Seq: period.End}
	}
	marks.Periods, marks.ExpireAt, marks.CheckDelivery = periods, 0, false
	tx.scheduleDestruction()
}

// Expire hides what has outlived its period, or in a temporary channel has reached
// every device. Only the server itself asks it, and it adds no event.
type Expire struct {
	Caller `json:"-"`
	reads
	At protocol.TS
	// Devices has every member's known devices, if delivery is to be checked.
	Devices map[string][]string `json:",omitzero"`
}

// Keys implements [Command]. It acts on the channel as it finds it, so it needs none.
func (*Expire) Keys() Keys { return Keys{} }

func (e *Expire) decide(tx *Tx) (Result, error) {
	if tx.Marks == nil || tx.Info.DeletedTs != 0 {
		return Result{}, nil
	}
	marks := tx.Marks.CloneVT()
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
		end := cmp.Or(period.End, tx.Head.Seq)
		if period.Expired.Seq == end {
			continue
		}
		if through := min(end, max(delivered, tx.seqAt(int64(e.At)-period.Lifetime))); through > period.Expired.Seq {
			period.Expired = pointOf(tx.event(through))
		}
		if tx.unknown == nil && period.Expired.Seq < end {
			marks.ExpireAt = store.Earlier(marks.ExpireAt, tx.event(period.Expired.Seq+1).GetTs()+period.Lifetime)
		}
	}
	last := tx.Last
	if tx.unknown == nil && marks.ExpiredIn(last.GetSeq()) != nil {
		last = tx.lastLive(marks, 0, last.Seq)
	}
	if err := tx.doneReading(); err != nil || proto.Equal(marks, tx.Marks) {
		return Result{}, err
	}
	tx.change().Marks, tx.Marks = marks, marks
	if last != tx.Last {
		tx.putLast(last)
	}
	if marks.DestroyAt == 0 {
		tx.scheduleDestruction()
	}
	return tx.result(true), nil
}
