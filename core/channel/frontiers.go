package channel

import (
	"cmp"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// ageRow names the channel in the index of a frontier whose next event has this ts.
func (tx *Tx) ageRow(age store.Age, ts int64) store.RowKey {
	return age.Index(tx.Shard, tx.ID.Workspace, tx.Info.Kind).Row(store.Number(uint64(ts)) + tx.ID.ID)
}

// fileByAge is given each event as it is appended, and notes the first beyond each frontier.
func (tx *Tx) fileByAge(event *store.Event) {
	if event.Seq == 1 {
		tx.journalRow(tx.ageRow(store.AgeHorizon, tx.Info.CreatedTs).Holding(store.Present()))
		if tx.FiledAt = event.Ts; !tx.Info.Temporary {
			tx.journalRow(tx.ageRow(store.AgeCold, tx.Info.CreatedTs).Holding(store.Present()))
		}
		return
	}
	for age, frontier := range [...]*store.Frontier{tx.Marks.Cold, tx.Marks.Horizon} {
		if frontier != nil && frontier.NextTs == 0 {
			tx.FiledAt = store.Earlier(tx.FiledAt, event.Ts)
			tx.putFrontier([...]store.Age{store.AgeCold, store.AgeHorizon}[age], &store.Frontier{Last: frontier.Last, NextTs: event.Ts})
		}
	}
}

// putFrontier moves a frontier, and the channel's row in its index.
func (tx *Tx) putFrontier(age store.Age, frontier *store.Frontier) {
	if was := tx.Frontier(age).NextTs; was != 0 {
		tx.journalRow(tx.ageRow(age, was).Erased())
	}
	if frontier.NextTs != 0 {
		tx.journalRow(tx.ageRow(age, frontier.NextTs).Holding(store.Present()))
	}
	if marks := tx.marks(); age == store.AgeCold {
		marks.Cold = frontier
	} else {
		marks.Horizon = frontier
	}
}

// cutoff returns the last ts that retention hides at now, or zero.
func (tx *Tx) cutoff(now protocol.TS) int64 {
	return tx.Policy.Cutoff(store.AgeHorizon, KindOf(tx.Info), tx.ID.ID, now)
}

// horizonAt returns the frontier that has passed ts, and whatever follows that and has
// expired already. It returns nil while facts are missing.
func (tx *Tx) horizonAt(ts int64) *store.Frontier {
	seq := max(tx.seqAt(ts), tx.Frontier(store.AgeHorizon).Last.Seq)
	if tx.unknown != nil {
		return nil
	}
	for period := tx.Marks.ExpiredIn(seq + 1); period != nil; period = tx.Marks.ExpiredIn(seq + 1) {
		seq = period.Expired.Seq
	}
	horizon := &store.Frontier{Last: &store.Point{}}
	if seq > 0 {
		horizon.Last = tx.pointAt(seq)
	}
	switch seq {
	case tx.Head.Seq:
	case tx.Marks.ColdThrough():
		horizon.NextTs = tx.Frontier(store.AgeCold).NextTs
	default:
		horizon.NextTs = tx.event(seq + 1).GetTs()
	}
	if tx.unknown != nil {
		return nil
	}
	return horizon
}

// hideThrough has every event up to a point expire, adding periods where there are none.
// Each period that starts before the point then stands for all that precedes it too, so
// no place between has to be looked up.
func hideThrough(marks *store.Marks, point *store.Point) {
	var periods []*store.Period
	var covered uint64
	coverThrough := func(seq uint64) {
		if seq <= covered {
			return
		}
		if n := len(periods); n == 0 || periods[n-1].Lifetime != 0 {
			periods = append(periods, &store.Period{Start: &store.Point{Seq: covered}, Expired: &store.Point{Seq: covered}, Ripe: covered, Destroyed: covered})
		}
		periods[len(periods)-1].End, covered = seq, seq
	}
	for _, period := range marks.Periods {
		coverThrough(min(period.Start.GetSeq(), point.Seq))
		periods, covered = append(periods, period), cmp.Or(period.End, point.Seq)
	}
	coverThrough(point.Seq)
	for _, period := range periods {
		if period.Start.GetSeq() >= point.Seq {
			break
		}
		period.Start, period.PreviousMessage = &store.Point{Seq: period.Start.GetSeq()}, 0
		if end := min(cmp.Or(period.End, point.Seq), point.Seq); end >= period.Expired.GetSeq() {
			period.Expired = &store.Point{Seq: end, Ts: point.Ts, MessageCount: point.MessageCount, Replies: point.Replies}
		}
	}
	marks.Periods = periods
}
