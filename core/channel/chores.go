package channel

import (
	"time"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// RipeningTime is the least that events are hidden before they are destroyed. A read
	// that lasts half as long checks afterwards that they were not.
	RipeningTime = time.Second
	// GatheringTime is how long they usually are, so that one step destroys many.
	GatheringTime = 30 * time.Second
)

// Chore is one kind of step in destroying what has expired.
type Chore int

// The chores, in the order in which they are done.
const (
	NoChore Chore = iota
	// ChoreClear removes the copies of what was last destroyed.
	ChoreClear
	// ChoreReopen forgets what a policy kept, since that has been loosened.
	ChoreReopen
	// ChoreReview judges the next row of spared events again.
	ChoreReview
	// ChorePass destroys or spares a period's next events.
	ChorePass
	// ChoreSettle ends a round, and schedules the next.
	ChoreSettle
)

// Sweeping is a channel's destruction at one moment.
type Sweeping struct {
	ID store.ChannelID
	store.Summary
	Policy *policy.Policy
	Now    protocol.TS
	// Hurry does not wait for more to gather.
	Hurry bool
}

// Next returns what is to be done, and for [ChorePass] the period.
func (s Sweeping) Next() (Chore, *store.Period) {
	marks, now := s.Marks, int64(s.Now)
	switch {
	case marks == nil:
		return NoChore, nil
	case marks.Doomed != nil:
		return ChoreClear, nil
	case marks.DeferredBy != 0 && marks.DeferredBy < s.Policy.OrDefault().Loosened:
		return ChoreReopen, nil
	case marks.ReviewAt != 0 && marks.ReviewAt <= now:
		return ChoreReview, nil
	case marks.DestroyAt == 0 || (marks.DestroyAt > now && (!s.Hurry || marks.RipeAt > now)):
		return NoChore, nil
	}
	for _, period := range marks.Periods {
		if period.Destroyed < period.Ripe && s.destroyFrom(period) <= now {
			return ChorePass, period
		}
	}
	if marks.DestroyAt > now+GatheringTime.Microseconds() {
		return NoChore, nil
	}
	return ChoreSettle, nil
}

// Ripening reports whether something is hidden that waits only for [RipeningTime].
func (s Sweeping) Ripening() bool {
	for _, period := range s.Marks.GetPeriods() {
		if period.Destroyed < period.Expired.GetSeq() && s.destroyFrom(period) <= int64(s.Now) {
			return true
		}
	}
	return false
}

// destroyFrom returns when it is worth asking the policy about a period's next event.
func (s Sweeping) destroyFrom(period *store.Period) int64 {
	if s.Info.DeletedTs == 0 {
		return period.KeptUntil
	}
	return max(period.KeptUntil, policy.GraceEnds(s.Policy.Terms(KindOf(s.Info), s.ID.ID), s.Info.DeletedTs, period.Lifetime))
}

func (tx *Tx) sweeping(hurry bool) Sweeping {
	return Sweeping{ID: tx.ID, Summary: tx.Summary, Policy: tx.Policy, Now: tx.Now, Hurry: hurry}
}

// scheduleDestruction starts all that has expired ripening.
func (tx *Tx) scheduleDestruction() {
	marks, soon := tx.marks(), int64(tx.Now)+GatheringTime.Microseconds()
	marks.DestroyAt, marks.RipeAt = 0, int64(tx.Now)+RipeningTime.Microseconds()
	for _, period := range marks.Periods {
		if period.Ripe = period.Expired.GetSeq(); period.Destroyed < period.Ripe {
			marks.DestroyAt = store.Earlier(marks.DestroyAt, max(soon, tx.sweeping(false).destroyFrom(period)))
		}
	}
	if tx.Info.DeletedTs != 0 && len(tx.Members) > 0 {
		marks.DestroyAt = soon
	}
}
