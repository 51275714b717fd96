package shard

import (
	"sync/atomic"
	"time"
)

// meter counts the messages that a shard commits, and how long they waited for it.
//
// It reads the clock twice for a commit, and never for a message: all that arrives
// between the starts of two batches is taken to have come with the first of it. So a wait
// is overstated by less than one commit, and is never understated.
type meter struct {
	start time.Time // fixed; every other time is an offset from it
	// arrival is that of the first request since a batch could last start, or noArrival.
	// The loop owns it.
	arrival time.Duration
	// totals is replaced whole, so that a reader's count and wait agree. Only the loop stores.
	totals atomic.Pointer[tally]
}

const noArrival = -1

// tally is some messages, with the sum of a time for each.
type tally struct {
	messages, microseconds int64
}

func newMeter() *meter {
	m := &meter{start: time.Now(), arrival: noArrival}
	m.totals.Store(new(tally))
	return m
}

// arrived dates a request.
func (m *meter) arrived() time.Duration {
	if m.arrival == noArrival {
		m.arrival = time.Since(m.start)
	}
	return m.arrival
}

// batchStarts makes the next request read the clock.
func (m *meter) batchStarts() { m.arrival = noArrival }

func (t *tally) add(arrival time.Duration) {
	t.messages++
	t.microseconds += arrival.Microseconds()
}

// committed takes a batch's messages, with the sum of their arrivals, and returns them with
// the sum of their waits.
func (m *meter) committed(arrivals tally) (waits tally) {
	if arrivals.messages > 0 {
		old, waited := m.totals.Load(), arrivals.messages*time.Since(m.start).Microseconds()-arrivals.microseconds
		m.totals.Store(&tally{old.messages + arrivals.messages, old.microseconds + waited})
		waits = tally{arrivals.messages, waited}
	}
	return waits
}
