package channel

import (
	"errors"
	"sort"

	"github.com/dunlin-im/dunlin/core/store"
)

// ErrNeedsFacts asks the shard to look up [Tx.Wanted] and decide the command again.
var ErrNeedsFacts = errors.New("the command needs what is not at hand")

// factBytes is about what a fact costs beyond its content.
const factBytes = 128

// Wanted is what the rules asked of a channel's history and did not find in its facts.
type Wanted struct {
	Rows  []store.RowKey
	Seqs  []uint64
	Times []int64
}

// Facts is what has been looked up of a channel's history, and the rows written since.
// It may be emptied whenever all that was decided is committed.
type Facts struct {
	rows   map[store.RowKey][]byte
	events map[uint64]*store.Event
	seqs   map[int64]uint64
	bytes  int
}

// Bytes returns about how much memory has been put in the facts.
func (f *Facts) Bytes() int { return f.bytes }

// SetRow records a row's value, which is nil if there is no such row.
func (f *Facts) SetRow(key store.RowKey, value []byte) {
	f.bytes += remember(&f.rows, key, value) + len(value)
}

// SetEvent records an event.
func (f *Facts) SetEvent(event *store.Event) {
	f.bytes += remember(&f.events, event.Seq, event) + event.SizeVT()
}

// SetSeq records the last seq whose ts is at or before ts.
func (f *Facts) SetSeq(ts int64, seq uint64) { f.bytes += remember(&f.seqs, ts, seq) }

// Learn adds what was looked up. A row that is known already may be newer, and stays.
func (f *Facts) Learn(found *Facts) {
	for key, value := range found.rows {
		if _, known := f.rows[key]; !known {
			f.SetRow(key, value)
		}
	}
	for _, event := range found.events {
		f.SetEvent(event)
	}
	for ts, seq := range found.seqs {
		f.SetSeq(ts, seq)
	}
}

func remember[K comparable, V any](known *map[K]V, key K, value V) (bytes int) {
	if *known == nil {
		*known = make(map[K]V)
	}
	(*known)[key] = value
	return factBytes
}

// reader is a command that reads history. What is not at hand reads as nothing, so
// such a command does all its reading, calls [Tx.doneReading], and only then writes.
type reader interface{ readsHistory() bool }

// reads marks a command as a [reader].
type reads struct{}

func (reads) readsHistory() bool { return true }

// Rehearse adds to Wanted what a command would look up, and changes nothing, so that
// one lookup serves many commands.
func (tx *Tx) Rehearse(command Command) {
	if r, ok := command.(reader); ok && r.readsHistory() {
		tx.rehearsing, tx.afterFound = true, true
		_, _ = command.decide(tx)
		tx.rehearsing, tx.unknown = false, nil
	}
}

// doneReading returns nil if what the command has read is true, and it may act on it.
func (tx *Tx) doneReading() error {
	if tx.rehearsing {
		return ErrNeedsFacts
	}
	return tx.unknown
}

func (tx *Tx) miss() {
	if tx.unknown == nil {
		tx.unknown = ErrNeedsFacts
	}
}

func (tx *Tx) row(key store.RowKey) []byte {
	value, known := tx.Facts.rows[key]
	if !known {
		tx.Wanted.Rows = append(tx.Wanted.Rows, key)
		tx.miss()
	}
	return value
}

// read fills record, which is empty, from a row, and reports whether there is one.
func (tx *Tx) read(key store.RowKey, record store.Record) bool {
	value := tx.row(key)
	if err := record.UnmarshalVT(value); err != nil {
		tx.unknown = err
	}
	return len(value) > 0
}

// recent returns the events that the store may not have, in two runs, the later first.
func (tx *Tx) recent() [2][]*store.Event { return [...][]*store.Event{tx.Change.GetEvents(), tx.Tail} }

// event returns the event at seq, which has not expired and is not past the head.
func (tx *Tx) event(seq uint64) *store.Event {
	for _, events := range tx.recent() {
		if len(events) > 0 && seq >= events[0].Seq {
			return events[seq-events[0].Seq]
		}
	}
	if seq == tx.Last.GetSeq() && tx.Last.GetEditedTs() == 0 {
		return tx.Last
	}
	event := tx.Facts.events[seq]
	if event == nil {
		tx.Wanted.Seqs = append(tx.Wanted.Seqs, seq)
		tx.miss()
	}
	return event
}

// seqAt returns the last seq whose ts is at or before ts, or zero. If that one has
// expired, it may return another that has, or the last before those.
func (tx *Tx) seqAt(ts int64) uint64 {
	switch ts {
	case max(ts, tx.Head.Ts):
		return tx.Head.Seq
	case tx.Last.GetTs():
		return tx.Last.GetSeq()
	}
	for _, events := range tx.recent() {
		if event := LastAt(events, ts); event != nil {
			return event.Seq
		}
	}
	seq, known := tx.Facts.seqs[ts]
	if !known {
		tx.Wanted.Times = append(tx.Wanted.Times, ts)
		tx.miss()
	}
	return seq
}

// LastAt returns the last of events, which ascend, whose ts is at or before ts, or nil.
func LastAt(events []*store.Event, ts int64) *store.Event {
	if n := sort.Search(len(events), func(i int) bool { return events[i].Ts > ts }); n > 0 {
		return events[n-1]
	}
	return nil
}
