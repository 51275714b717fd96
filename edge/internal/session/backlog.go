package session

import (
	"sync"

	"github.com/dunlin-im/dunlin/internal/wake"
)

// lane sorts sessions with something to write by how many share it, so that a
// burst in a large channel does not delay a DM.
type lane uint8

const (
	expressLane lane = iota
	bulkLane
	laneCount
)

// maxExpressAudience is the largest delivery that goes in the express lane.
const maxExpressAudience = 256

// A writer takes this many sessions from each lane in a turn. So a session waits
// for few bulk writes, and the bulk lane always gets a quarter of the writes.
const (
	expressPerTurn = 12
	bulkPerTurn    = 4
)

func laneFor(audience int) lane {
	if audience > maxExpressAudience {
		return bulkLane
	}
	return expressLane
}

// worklist is a first-in, first-out list of sessions for each lane, linked
// through the sessions. Each is in a lane at most once, which bounds it.
type worklist [laneCount]struct{ head, tail *Session }

func (w *worklist) empty() bool { return w[expressLane].head == nil && w[bulkLane].head == nil }

// extend appends the linked run of sessions from head to tail.
func (w *worklist) extend(l lane, head, tail *Session) {
	if w[l].head == nil {
		w[l].head = head
	} else {
		w[l].tail.next[l] = head
	}
	w[l].tail = tail
}

// job is a session that has been taken from a lane.
type job struct {
	session *Session
	lane    lane
}

func (w *worklist) take(jobs []job, l lane, limit int) []job {
	for ; limit > 0 && w[l].head != nil; limit-- {
		s := w[l].head
		w[l].head, s.next[l] = s.next[l], nil
		jobs = append(jobs, job{s, l})
	}
	if w[l].head == nil {
		w[l].tail = nil
	}
	return jobs
}

// backlog is the sessions that wait for a writer.
type backlog struct {
	wake chan struct{} // capacity 1; holds a token whenever sessions wait unnoticed

	mu      sync.Mutex
	waiting worklist
}

// push moves all of due into the backlog.
func (b *backlog) push(due *worklist) {
	if due.empty() {
		return
	}
	b.mu.Lock()
	for l := range laneCount {
		if due[l].head != nil {
			b.waiting.extend(l, due[l].head, due[l].tail)
		}
	}
	b.mu.Unlock()
	wake.Poke(b.wake)
}

// nextTurn appends one turn's jobs, and calls on another writer if more remain.
func (b *backlog) nextTurn(jobs []job) []job {
	b.mu.Lock()
	jobs = b.waiting.take(jobs, expressLane, expressPerTurn)
	jobs = b.waiting.take(jobs, bulkLane, bulkPerTurn)
	more := !b.waiting.empty()
	b.mu.Unlock()
	if more {
		wake.Poke(b.wake)
	}
	return jobs
}
