package channel

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Destroy does a channel's next [Chore]. It and [Scrub] are the only commands that destroy
// anything, and only the server itself asks them.
type Destroy struct {
	Caller `json:"-"`
	reads
	Chore Chore
	Hurry bool `json:",omitzero"`
	// Cleared is the marks' Doomed, whose copies have now gone.
	Cleared *store.Doomed `json:",omitzero"`
	Custody Custody
	// Batch is the period's next events, or the first of those in the row of spared
	// events that Spared names. Spared is zero if no row follows the marks' Reviewed.
	Batch    Batch
	Spared   uint64 `json:",omitzero"`
	Reviewed uint64 `json:",omitzero"`
}

// Keys implements [Command]. It acts on the channel as it finds it, so it needs none.
func (*Destroy) Keys() Keys { return Keys{} }

func (d *Destroy) decide(tx *Tx) (Result, error) {
	chore, period := tx.sweeping(d.Hurry).Next()
	if chore != d.Chore || chore == NoChore || (chore == ChoreClear && !proto.Equal(d.Cleared, tx.Marks.Doomed)) {
		return Result{}, Overtaken()
	}
	judge, err := tx.judge(d.Custody)
	switch {
	case chore == ChoreClear:
		if err = tx.doneReading(); err == nil {
			tx.clearDoomed()
		}
	case err != nil:
	case chore == ChorePass:
		err = d.pass(tx, judge, period)
	case chore == ChoreReview:
		err = d.review(tx, judge)
	case tx.doneReading() != nil:
		err = tx.doneReading()
	case chore == ChoreReopen:
		tx.reopen(judge)
	default:
		tx.settle(judge)
	}
	if err != nil {
		return Result{}, err
	}
	return tx.result(true), nil
}

func (tx *Tx) clearDoomed() {
	marks := tx.marks()
	if marks.Doomed.Erasing {
		marks.Basis++
	}
	marks.Doomed = nil
	tx.Usage.Destructions++
}

// pass takes destruction through the batch, unless minimum retention stops it.
func (d *Destroy) pass(tx *Tx, judge *policy.Judge, period *store.Period) error {
	if _, err := tx.locate(&d.Batch); err != nil {
		return err
	}
	events := d.Batch.Events
	if last := events[len(events)-1].Seq; events[0].Seq != period.Destroyed+1 || last > period.Ripe || last != period.Destroyed+uint64(len(events)) {
		return Overtaken()
	}
	marks := tx.marks()
	period = marks.PeriodOf(events[0].Seq)
	var doomed []*store.Event
	var spared []uint64
	for _, event := range events {
		verdict := judge.Decide(SubjectOf(tx.Summary, event))
		if verdict.From > int64(tx.Now) {
			period.KeptUntil = verdict.From
			tx.noteDeferral()
			break
		}
		if period.Destroyed = event.Seq; verdict.Hold != "" {
			spared = append(spared, event.Seq)
		} else {
			doomed = append(doomed, event)
		}
	}
	if spared != nil {
		tx.dropHidden() // a hold keeps events, and not their place in a search
		marks.Spared++
		tx.putRow(tx.ID.Spared().Numbered(spared[len(spared)-1]), store.Encode(&store.Seqs{Seqs: spared}))
		tx.noteDeferral()
	}
	tx.destroy(doomed)
	return nil
}

func (tx *Tx) noteDeferral() {
	if marks := tx.marks(); marks.DeferredBy == 0 {
		marks.DeferredBy = tx.Policy.OrDefault().Revision
	}
}

func (tx *Tx) reopen(judge *policy.Judge) {
	marks := tx.marks()
	for _, period := range marks.Periods {
		period.KeptUntil = 0
	}
	if marks.DeferredBy, marks.Reviewed, marks.NextReviewAt = 0, 0, 0; marks.Spared > 0 {
		marks.ReviewAt = int64(tx.Now)
	}
	tx.settle(judge)
}

// review destroys those of the batch, which were spared, that nothing keeps any longer.
func (d *Destroy) review(tx *Tx, judge *policy.Judge) error {
	if d.Reviewed != tx.Marks.Reviewed {
		return Overtaken()
	}
	if d.Spared == 0 {
		return d.endReview(tx, judge)
	}
	key, row := tx.ID.Spared().Numbered(d.Spared), new(store.Seqs)
	tx.read(key, row)
	if _, err := tx.locate(&d.Batch); err != nil {
		return err
	}
	marks := tx.marks()
	var doomed []*store.Event
	var again int64
	for _, event := range d.Batch.Events {
		place, spared := slices.BinarySearch(row.Seqs, event.Seq)
		switch verdict := judge.Decide(SubjectOf(tx.Summary, event)); {
		case !spared:
		case verdict.Allows(tx.Now):
			doomed, row.Seqs = append(doomed, event), slices.Delete(row.Seqs, place, place+1)
		case verdict.Hold == "":
			again = max(again, verdict.From)
			fallthrough
		default:
			tx.noteDeferral()
		}
		marks.Reviewed = event.Seq
	}
	if marks.NextReviewAt = store.Earlier(marks.NextReviewAt, again); doomed == nil {
		return nil
	}
	if marks.Basis++; len(row.Seqs) > 0 {
		tx.putRow(key, store.Encode(row))
	} else {
		marks.Spared--
		tx.eraseRow(key)
	}
	tx.destroy(doomed)
	return nil
}

func (d *Destroy) endReview(tx *Tx, judge *policy.Judge) error {
	if err := tx.doneReading(); err != nil {
		return err
	}
	marks := tx.marks()
	marks.ReviewAt, marks.NextReviewAt, marks.Reviewed = marks.NextReviewAt, 0, 0
	tx.settle(judge)
	return nil
}

// settle schedules what is left, and once nothing is of a deleted channel, forgets what
// it was and who was in it.
func (tx *Tx) settle(judge *policy.Judge) {
	if tx.Info.DeletedTs != 0 && len(tx.Members) > 0 {
		tx.dismissMembers()
		return
	}
	if tx.scheduleDestruction(); tx.Info.DeletedTs == 0 || tx.Marks.DestroyAt != 0 || tx.Marks.Spared > 0 {
		return
	}
	if judge.Decide(policy.Subject{Cause: policy.ChannelDeleted}).Hold != "" {
		tx.noteDeferral()
		return
	}
	tx.putInfo(&store.Info{Kind: tx.Info.Kind, CreatedTs: tx.Info.CreatedTs, Temporary: tx.Info.Temporary, DeletedTs: tx.Info.DeletedTs})
	tx.journalRow(tx.ID.Stays().Dropped())
}

// destroy removes events, which ascend, from the hot store, and their rows. A cold file
// loses them when it is next written.
func (tx *Tx) destroy(events []*store.Event) {
	change := tx.change()
	var run *store.Destruction
	for _, event := range events {
		tx.doom(event)
		tx.eraseRowsOf(event)
		if event.Seq <= tx.Marks.ColdThrough() {
			continue
		}
		tx.Usage.CountHot(event, -1)
		if run == nil || run.Bucket != event.Bucket || run.Through != event.Seq-1 {
			run = &store.Destruction{Bucket: event.Bucket, After: event.Seq - 1}
			if tx.Marks.Spared == 0 {
				// Starting where the period does lets Cassandra keep one tombstone for it.
				run.After = tx.Marks.PeriodOf(event.Seq).Start.GetSeq()
			}
			change.Destroyed = append(change.Destroyed, run)
		}
		run.Through = event.Seq
	}
}

func (tx *Tx) eraseRowsOf(event *store.Event) {
	if event.Seq%store.WaypointEvery == 0 && event.Seq > tx.Marks.ColdThrough() {
		tx.eraseRow(waypointOf(tx.ID, event))
	}
	if event.IsPost() && event.Seq <= tx.Head.OverlaidThrough {
		tx.eraseRow(tx.ID.Overlay(event.Seq))
	}
	if event.Type == store.EventType_REPLY {
		tx.eraseRow(tx.ID.Replies(event.ThreadTs).Numbered(event.Seq))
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
			break
		}
		tx.endStay(member, left)
		if member.Follows {
			tx.journalRow(tx.ID.Follows(member.UserId).Dropped())
		}
	}
	tx.marks().DestroyAt = int64(tx.Now)
}
