package channel

import (
	"slices"

	"github.com/dunlin-im/dunlin/core/policy"
)

// Scrub erases some events where they lie: their content and their user go, and their
// places in the log stay. Members must no longer be able to see them. It is refused whole
// unless the policy lets every one go.
type Scrub struct {
	Caller `json:"-"`
	reads
	Cause   policy.Cause
	Custody Custody
	Batch   Batch
}

// Keys implements [Command]. A repeat is overtaken, or changes nothing.
func (*Scrub) Keys() Keys { return Keys{} }

// Indexed implements [Command]: once it is answered, the store no longer has the content.
func (*Scrub) Indexed() bool { return true }

func (s *Scrub) decide(tx *Tx) (Result, error) {
	if tx.Info == nil {
		return Result{}, Overtaken()
	}
	segment, err := tx.locate(&s.Batch)
	if err != nil {
		return Result{}, err
	}
	judge, err := tx.judge(s.Custody)
	if err != nil {
		return Result{}, err
	}
	for _, event := range s.Batch.Events {
		if tx.Marks.Passed(event.Seq-1, event.Seq) > 0 || !judge.Decide(policy.Subject{Cause: s.Cause, Event: event}).Allows(tx.Now) {
			return Result{}, Overtaken()
		}
	}
	for _, event := range s.Batch.Events {
		tx.doom(event)
		delete(tx.Facts.events, event.Seq)
		if segment != nil {
			segment.Erased = append(segment.Erased, event.Seq)
			continue
		}
		emptied := event.Emptied()
		tx.Change.Erased = append(tx.Change.Erased, emptied)
		tx.Usage.HotBytes += int64(emptied.SizeVT() - event.SizeVT())
		tx.Bytes += emptied.SizeVT()
	}
	if tx.marks().Scrubbed = true; segment == nil {
		tx.marks().Basis++
		tx.marks().Doomed.Erasing = true
	} else {
		slices.Sort(segment.Erased)
		segment.Erased = slices.Compact(segment.Erased)
		tx.putSegment(segment)
	}
	return tx.result(true), nil
}
