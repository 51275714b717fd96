package channel

import (
	"google.golang.org/protobuf/proto"

	"github.com/dunlin-im/dunlin/core/store"
)

// maintenance marks a command that the tiering job sends. It is answered once the store
// shows it, and is no sign that the channel is in use.
type maintenance struct {
	Caller `json:"-"`
}

// Keys implements [Command]. Each is a compare-and-swap, so it needs none.
func (*maintenance) Keys() Keys { return Keys{} }

// Indexed implements [Command].
func (*maintenance) Indexed() bool { return true }

func (*maintenance) maintains() {}

// Maintains reports whether a command only brings history in, or moves it about.
func Maintains(command Command) bool {
	_, ok := command.(interface{ maintains() })
	return ok
}

// Move commits that a channel's oldest hot events are now in a file, and deletes them
// from the hot store. It is refused as [Overtaken] if any has moved, or been erased or
// destroyed, since they were read. A repeat succeeds.
type Move struct {
	maintenance
	reads
	// Basis is the marks' when the events were read.
	Basis uint64
	// Segment has no file if every event in it had been destroyed.
	Segment *store.Segment
	// Frontier's last event is the segment's. Its NextTs is zero if that was the head.
	Frontier *store.Frontier
	// Buckets are those that held the events, and HotBytes their encoded size.
	Buckets  []uint64
	HotBytes int64
}

// NewMove returns a move with only its caller set.
func NewMove(workspace string) *Move { return &Move{maintenance: maintenance{System(workspace)}} }

func (m *Move) decide(tx *Tx) (Result, error) {
	if tx.Info == nil || m.Segment.GetThrough() > tx.Head.Seq || tx.Info.Temporary {
		return Result{}, Overtaken()
	}
	s, frontier := m.Segment, m.Frontier.CloneVT()
	if s.After != tx.Marks.ColdThrough() {
		return tx.repeatOf(s)
	}
	if frontier.NextTs == 0 && s.Through < tx.Head.Seq {
		// More was said meanwhile. If that is gone already, a bound of its ts will do.
		if frontier.NextTs = s.LastTs + 1; tx.Marks.ExpiredIn(s.Through+1) == nil {
			frontier.NextTs = tx.event(s.Through + 1).GetTs()
		}
	}
	if err := tx.doneReading(); err != nil {
		return Result{}, err
	}
	if m.Basis != tx.Marks.GetBasis() || s.Stale(tx.Marks) || tx.Marks.GetDoomed().GetErasing() {
		return Result{}, Overtaken()
	}
	tx.putFrontier(store.AgeCold, frontier)
	for _, bucket := range m.Buckets {
		tx.Change.Destroyed = append(tx.Change.Destroyed, &store.Destruction{Bucket: bucket, After: bucket - 1, Through: s.Through, WaypointsThrough: s.LastTs})
	}
	if s.Through >= tx.Head.Bucket {
		tx.Head.BucketBytes = bucketBytes
	}
	tx.Usage.Add(&store.Usage{HotMessages: -s.Messages, HotBytes: -m.HotBytes})
	tx.addSegment(s)
	return tx.result(true), nil
}

// repeatOf answers a command whose segment may be committed already.
func (tx *Tx) repeatOf(s *store.Segment) (Result, error) {
	stored := new(store.Segment)
	tx.read(tx.ID.Segments().Numbered(s.Through), stored)
	if err := tx.doneReading(); err != nil {
		return Result{}, err
	}
	if s.File == nil || stored.File.GetKey() != s.File.Key {
		return Result{}, Overtaken()
	}
	return tx.result(false), nil
}

func (tx *Tx) putSegment(s *store.Segment) {
	tx.putRow(tx.ID.Segments().Numbered(s.Through), store.Encode(s))
}

func (tx *Tx) addSegment(s *store.Segment) {
	if s.File != nil {
		tx.putSegment(s)
		tx.Usage.Add(&store.Usage{ColdMessages: s.Messages, ColdBytes: s.Bytes})
	}
}

// Replace commits that some consecutive segments are now one, in another file. It is
// refused as [Overtaken] unless each is as it was read. The new one may be stale already,
// if destruction has gone on. A repeat succeeds.
type Replace struct {
	maintenance
	reads
	Basis uint64
	Old   []*store.Segment
	// New has no file if no event is left.
	New *store.Segment
}

// NewReplace returns a replacement with only its caller set.
func NewReplace(workspace string) *Replace {
	return &Replace{maintenance: maintenance{System(workspace)}}
}

func (r *Replace) decide(tx *Tx) (Result, error) {
	same := len(r.Old) > 0 && r.Basis == tx.Marks.GetBasis() && r.New.GetAfter() == r.Old[0].After && r.New.Through == r.Old[len(r.Old)-1].Through
	for i, old := range r.Old {
		stored := new(store.Segment)
		tx.read(tx.ID.Segments().Numbered(old.Through), stored)
		same = same && proto.Equal(stored, old) && (i == 0 || old.After == r.Old[i-1].Through)
	}
	if err := tx.doneReading(); err != nil {
		return Result{}, err
	}
	if !same {
		return tx.repeatOf(r.New)
	}
	for _, old := range r.Old {
		tx.eraseRow(tx.ID.Segments().Numbered(old.Through))
		tx.Usage.Add(&store.Usage{ColdMessages: -old.Messages, ColdBytes: -old.Bytes})
	}
	tx.addSegment(r.New)
	return tx.result(true), nil
}

// Abort makes sure that no [Move] or [Replace] that was worked out before it will commit.
type Abort struct{ maintenance }

// NewAbort returns an abort.
func NewAbort(workspace string) *Abort { return &Abort{maintenance{System(workspace)}} }

func (*Abort) decide(tx *Tx) (Result, error) {
	if tx.Info == nil {
		return Result{}, nil
	}
	tx.marks().Basis++
	return tx.result(true), nil
}
