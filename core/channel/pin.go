package channel

import (
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Pin pins a message, or unpins it. Any member may do either.
type Pin struct {
	Caller `json:"-"`
	reads
	TS     protocol.TS
	Remove bool
}

func (p *Pin) decide(tx *Tx) (Result, error) {
	m, err := tx.findToChange(p.Caller, p.TS)
	if err != nil {
		return Result{}, err
	}
	pins := tx.pins()
	if err := tx.doneReading(); err != nil || (m.overlay.PinnedBy != "") != p.Remove {
		return tx.result(false), err
	}
	event := &store.Event{Type: store.EventType_PIN_ADDED, UserId: p.User}
	switch {
	case p.Remove:
		event.Type, m.overlay.PinnedBy, pins = store.EventType_PIN_REMOVED, "", without(pins, m.Seq)
	case len(pins) < protocol.MaxPins:
		m.overlay.PinnedBy, pins = p.User, append(pins, m.Seq)
	default:
		return Result{}, protocol.Errorf(protocol.CodeConflict, "a channel holds at most %d pins; remove one first", protocol.MaxPins)
	}
	tx.putPins(pins)
	tx.appendAbout(m, event)
	return tx.result(true), nil
}

func (tx *Tx) pins() []uint64 {
	var pins store.Seqs
	tx.read(tx.ID.Pins(), &pins)
	return slices.DeleteFunc(pins.Seqs, func(seq uint64) bool { return tx.Marks.ExpiredIn(seq) != nil })
}

func (tx *Tx) putPins(pins []uint64) { tx.putRow(tx.ID.Pins(), store.Encode(&store.Seqs{Seqs: pins})) }
