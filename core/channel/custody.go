package channel

import (
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Custody is what a command that destroys must bring, since rules cannot scan rows: the
// ended stays of the users whom holds name.
type Custody struct {
	// Revision is the policy's, and Leaves the head's, when the stays were read.
	Revision, Leaves uint64
	Ended            map[string][]*store.Stay `json:",omitzero"`
}

// Overtaken returns the refusal of a command that was worked out from a channel, or a
// policy, that has changed since. Its sender should look again.
func Overtaken() error {
	return protocol.Errorf(protocol.CodeOutOfOrder, "the channel or its policy changed meanwhile")
}

// SweptBy reports whether a later view has a new basis for destroying, or has passed more of v's events.
func (v *View) SweptBy(later *View) bool {
	return v.Marks.GetBasis() != later.Marks.GetBasis() || v.Marks.Passed(0, v.Head.Seq) != later.Marks.Passed(0, v.Head.Seq)
}

// OpenStay returns a member's present stay.
func OpenStay(member *store.Member) *store.Stay {
	return &store.Stay{JoinedSeq: member.JoinedSeq, JoinedTs: member.JoinedTs, HiddenThrough: member.HiddenThrough}
}

// judge returns the policy as it bears on the channel now.
func (tx *Tx) judge(c Custody) (*policy.Judge, error) {
	if c.Revision != tx.Policy.OrDefault().Revision || (c.Leaves != tx.Head.Leaves && tx.Policy.Custodians() != nil) {
		return nil, Overtaken()
	}
	return tx.Policy.Judge(KindOf(tx.Info), tx.ID.ID, func(user string) []*store.Stay {
		if member := tx.Members[user]; member != nil {
			return append([]*store.Stay{OpenStay(member)}, c.Ended[user]...)
		}
		return c.Ended[user]
	}), nil
}

// SubjectOf returns an expired event as the policy is asked about it.
func SubjectOf(summary store.Summary, event *store.Event) policy.Subject {
	if summary.Info.DeletedTs == 0 {
		return policy.Subject{Cause: policy.Expired, Event: event}
	}
	return policy.Subject{Cause: policy.ChannelDeleted, Event: event, DeletedTS: summary.Info.DeletedTs, Lifetime: summary.Marks.PeriodOf(event.Seq).GetLifetime()}
}

// Batch is some events that are to be destroyed or erased, in order. They are all hot, or
// all in one segment.
type Batch struct {
	Events []*store.Event `json:",omitzero"`
	// Segment names that segment, and File its file, which has been marked as stale.
	Segment uint64 `json:",omitzero"`
	File    string `json:",omitzero"`
	// Basis is the marks' when the events were read.
	Basis uint64 `json:",omitzero"`
}

// locate returns the batch's segment, or nil if it is hot, and refuses one that has moved.
func (tx *Tx) locate(b *Batch) (*store.Segment, error) {
	var segment *store.Segment
	if b.Segment != 0 {
		segment = new(store.Segment)
		tx.read(tx.ID.Segments().Numbered(b.Segment), segment)
	}
	if err := tx.doneReading(); err != nil {
		return nil, err
	}
	if len(b.Events) == 0 || b.Basis != tx.Marks.GetBasis() {
		return nil, Overtaken()
	}
	first, last := b.Events[0].Seq, b.Events[len(b.Events)-1].Seq
	if (segment == nil && first > tx.Marks.ColdThrough()) || (segment.Holds(first) && segment.Holds(last) && segment.File.GetKey() == b.File) {
		return segment, nil
	}
	return nil, Overtaken()
}

// doom has the files of an event, and whatever else lies outside the store, removed.
func (tx *Tx) doom(event *store.Event) {
	tx.dropHidden()
	marks := tx.marks()
	for _, file := range event.Files {
		marks.Doomed.FileIds = append(marks.Doomed.FileIds, file.Id)
		tx.eraseRow(tx.ID.Files().Row(file.Id))
	}
	if event.Type == store.EventType_MESSAGE_EDITED {
		tx.eraseRow(tx.ID.Edit(event.TargetSeq))
	}
}

// dropHidden has the copies of what is hidden for good removed, but for files.
func (tx *Tx) dropHidden() {
	if marks := tx.marks(); marks.Doomed == nil {
		marks.Doomed = &store.Doomed{HiddenThrough: marks.HiddenPrefix()}
	}
}

// eraseRow removes every trace of a row, from the facts too.
func (tx *Tx) eraseRow(key store.RowKey) {
	if _, known := tx.Facts.rows[key]; known {
		tx.Facts.SetRow(key, nil)
	}
	delete(tx.rowPlaces, key)
	tx.journalRow(key.Erased())
}
