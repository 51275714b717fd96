package store

import (
	"fmt"
	"iter"
)

// Summary is what a list of channels shows of one, so that a list reads no history.
// Info and Head are nil if the channel does not exist, and the others may always be.
type Summary struct {
	Info  *Info
	Head  *Head
	Marks *Marks
	// Last is the latest top-level message that can be seen, with its current content.
	// Its seq is zero if none is left.
	Last *Event
}

// Seat is a channel as it concerns one user. Member is nil if the user is not in it,
// and no older than Head, so a member was not removed before any event that Head reaches.
type Seat struct {
	Summary
	Member *Member
}

// Part names one record of a [Summary]. The values are stored.
type Part byte

// The parts of a summary.
const (
	PartHead  Part = 'h'
	PartInfo  Part = 'i'
	PartMarks Part = 'k'
	PartLast  Part = 'l'
)

// PartCount is how many parts there are.
const PartCount = 4

// AllParts returns every part, in order.
func AllParts() [PartCount]Part { return [...]Part{PartHead, PartInfo, PartMarks, PartLast} }

// Parts yields the parts that are not nil.
func (s *Summary) Parts() iter.Seq2[Part, Record] {
	return func(yield func(Part, Record) bool) {
		_ = (s.Head == nil || yield(PartHead, s.Head)) && (s.Info == nil || yield(PartInfo, s.Info)) &&
			(s.Marks == nil || yield(PartMarks, s.Marks)) && (s.Last == nil || yield(PartLast, s.Last))
	}
}

// SetPart decodes one part.
func (s *Summary) SetPart(part Part, value []byte) (err error) {
	switch part {
	case PartHead:
		s.Head, err = Decode[Head](value)
	case PartInfo:
		s.Info, err = Decode[Info](value)
	case PartMarks:
		s.Marks, err = Decode[Marks](value)
	case PartLast:
		s.Last, err = Decode[Event](value)
	default:
		err = fmt.Errorf("a channel has the part %q: %w", part, ErrNewerFormat)
	}
	return err
}
