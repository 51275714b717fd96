package channel

import (
	"time"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// ripeningTime is how long events are hidden before they are destroyed. No read lasts
// as long, so none finds a hole in what it took to be there.
const ripeningTime = 30 * time.Second

// destroyFrom returns when a period's expired events may be destroyed.
func destroyFrom(info *store.Info, period *store.Period) int64 {
	subject := policy.Subject{Cause: policy.Expired, Since: protocol.TS(period.Start.GetTs())}
	if info.DeletedTs != 0 {
		subject = policy.Subject{Cause: policy.ChannelDeleted, Since: protocol.TS(info.DeletedTs), Lifetime: time.Duration(period.Lifetime) * time.Microsecond}
	}
	return int64(policy.DestroyFrom(subject))
}

// Destructible returns the first period whose events after Destroyed and through Ripe
// may be destroyed now, or nil.
func Destructible(summary store.Summary, now protocol.TS) *store.Period {
	if at := summary.Marks.GetDestroyAt(); at == 0 || at > int64(now) {
		return nil
	}
	for _, period := range summary.Marks.Periods {
		if period.Destroyed < period.Ripe && destroyFrom(summary.Info, period) <= int64(now) {
			return period
		}
	}
	return nil
}

// scheduleDestruction starts all that has expired ripening.
func (tx *Tx) scheduleDestruction() {
	marks := tx.marks()
	marks.DestroyAt = 0
	for _, period := range marks.Periods {
		if period.Ripe = period.Expired.Seq; period.Destroyed < period.Ripe {
			marks.DestroyAt = store.Earlier(marks.DestroyAt, max(int64(tx.Now)+ripeningTime.Microseconds(), destroyFrom(tx.Info, period)))
		}
	}
	if tx.Info.DeletedTs != 0 && len(tx.Members) > 0 {
		marks.DestroyAt = int64(tx.Now) + ripeningTime.Microseconds()
	}
}

// Destroy takes one step in destroying what has expired. It is the only command that
// destroys anything, and only the server itself asks it.
type Destroy struct {
	Caller `json:"-"`
	// Cleared, if set, is the marks' Doomed, whose copies have now gone.
	Cleared *store.Doomed
	// Events are the next of the [Destructible] period, if there is one.
	Events []*store.Event
}

// Keys implements [Command]. It acts on the channel as it finds it, so it needs none.
func (*Destroy) Keys() Keys { return Keys{} }

func (d *Destroy) decide(tx *Tx) (Result, error) {
	doomed, period := tx.Marks.GetDoomed(), Destructible(tx.Summary, tx.Now)
	switch {
	case doomed != nil:
		if d.Cleared.GetThrough() != doomed.Through {
			return Result{}, nil
		}
		tx.marks().Doomed = nil
	case period != nil:
		if len(d.Events) == 0 || d.Events[0].Seq != period.Destroyed+1 || d.Events[len(d.Events)-1].Seq > period.Ripe {
			return Result{}, nil
		}
		tx.destroy(d.Events)
	case tx.Marks.GetDestroyAt() == 0 || tx.Marks.DestroyAt > int64(tx.Now):
		return Result{}, nil
	case tx.Info.DeletedTs != 0 && len(tx.Members) > 0:
		tx.dismissMembers()
	default:
		if tx.scheduleDestruction(); tx.Info.DeletedTs != 0 && tx.Marks.DestroyAt == 0 {
			tx.putInfo(&store.Info{Kind: tx.Info.Kind, DeletedTs: tx.Info.DeletedTs})
			tx.journalRow(tx.ID.Stays().Dropped())
		}
	}
	return tx.result(true), nil
}

func (tx *Tx) destroy(events []*store.Event) {
	marks, change := tx.marks(), tx.change()
	period := marks.PeriodOf(events[0].Seq)
	doomed := &store.Doomed{After: period.Destroyed, Through: events[len(events)-1].Seq}
	for i, event := range events {
		if i == len(events)-1 || events[i+1].Bucket != event.Bucket {
			// Starting where the period does lets Cassandra keep one tombstone for it.
			change.Destroyed = append(change.Destroyed, &store.Destruction{Bucket: event.Bucket, After: period.Start.GetSeq(), Through: event.Seq})
		}
		for _, file := range event.Files {
			doomed.FileIds = append(doomed.FileIds, file.Id)
			tx.journalRow(tx.ID.Files().Row(file.Id).Erased())
		}
		tx.eraseRowsOf(event)
	}
	period.Destroyed, marks.Doomed = doomed.Through, doomed
}

func (tx *Tx) eraseRowsOf(event *store.Event) {
	if event.Seq%store.WaypointEvery == 0 {
		tx.journalRow(waypointOf(tx.ID, event).Erased())
	}
	if event.IsPost() && event.Seq <= tx.Head.OverlaidThrough {
		tx.journalRow(tx.ID.Overlay(event.Seq).Erased())
	}
	if event.Type == store.EventType_MESSAGE_EDITED {
		tx.journalRow(tx.ID.Edit(event.TargetSeq).Erased())
	}
	if event.Type == store.EventType_REPLY {
		tx.journalRow(tx.ID.Replies(event.ThreadTs).Numbered(event.Seq).Erased())
	}
	if event.Type == store.EventType_REACTION_ADDED && event.Count > protocol.MaxListedReactors && tx.Marks.ExpiredIn(event.TargetSeq) != nil {
		tx.journalRow(tx.ID.Reactors(event.TargetSeq).Dropped())
	}
}

// dismissMembers takes some members out of a deleted channel, which no event need say.
func (tx *Tx) dismissMembers() {
	left, count := &store.Event{Seq: tx.Head.Seq, Ts: tx.Head.Ts}, 0
	for _, member := range tx.Members {
		if count++; count > joinChunk {
			return
		}
		tx.endStay(member, left)
		if member.Follows {
			tx.journalRow(tx.ID.Follows(member.UserId).Dropped())
		}
	}
}
