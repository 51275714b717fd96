package main

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/compare/order"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
)

// tally is a ledger that the sender and every reader share.
type tally struct {
	started time.Time

	mu     sync.Mutex // guards the fields below
	ledger *order.Ledger
	delays measure.Latencies // of the present round
	err    error
}

// expect begins a round.
func (t *tally) expect(deliveries int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.delays = make(measure.Latencies, 0, deliveries)
}

func (t *tally) sent(sender int, due time.Time) order.ID {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ledger.Send(sender, due.Sub(t.started))
}

func (t *tally) received(receiver int, message []byte) error {
	id, ok := load.IDOf(wire.After(message, `"text":"`))
	if !ok {
		return errors.New("a message lacks its text")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	due, err := t.ledger.Deliver(receiver, id, wire.Number(wire.After(message, `"seq":`)))
	t.delays = append(t.delays, time.Since(t.started)-due)
	return err
}

func (t *tally) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err = cmp.Or(t.err, err)
}

func (t *tally) complete() (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ledger.Owed() == 0, t.err
}

// check ends a round.
func (t *tally) check() (measure.Latencies, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.delays, errors.Join(t.ledger.CheckComplete(), t.ledger.CheckSenders())
}
