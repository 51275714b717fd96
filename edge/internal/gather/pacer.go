// Package gather joins a busy stream's frames into fewer writes. Over QUIC each write
// costs a packet, an acknowledgment and several wake-ups, whatever its size.
//
// Invariant: bytes reach a stream in the order given, and none follows a failed write.
// A writer's locks are taken before the pacer's.
package gather

import (
	"sync"
	"time"
)

const (
	// maxHold is the longest that a frame waits for others.
	maxHold = 36 * time.Millisecond
	// Holds end on a multiple of tick, so that one wake-up of the process serves many.
	tick = 4 * time.Millisecond
	// The hold grows evenly from nothing at idleRate to maxHold at busyRate. Both are writes
	// a second for each processor, and take about a tenth and a half of its time. A longer
	// hold makes fewer writes, so it settles at what the load needs.
	idleRate, busyRate = 3_000, 18_000
	// Each window moves the hold only part of the way, or it would swing.
	window, settling = 25 * time.Millisecond, 100 * time.Millisecond
)

// Pacer is what an edge's writers share. It sets how long they hold frames, by how busy
// they all are, and flushes each when its hold ends. Its goroutines last only as long as
// their writes, so it needs no stopping.
type Pacer struct {
	processors int
	started    time.Time
	timer      *time.Timer // runs while the first of the list is not yet due

	mu          sync.Mutex // guards the fields below, and each writer's place in the list
	windowStart time.Duration
	writes      int // begun or listed in this window
	hold        time.Duration
	// The list is in the order that holds began, and has each writer at most once.
	first, last *Writer
	// relieving says that a goroutine is about to take over the list.
	relieving bool
}

// NewPacer returns the pacer of an idle edge.
func NewPacer(processors int) *Pacer {
	p := &Pacer{processors: processors, started: time.Now()}
	p.timer = time.AfterFunc(maxHold, p.flushDue)
	p.timer.Stop()
	return p
}

// admit lists a writer that has frames, or reports that it must write them now.
func (p *Pacer) admit(w *Writer, urgent bool) (held bool) {
	now := time.Since(p.started)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.adjustHold(now)
	w.meanGap += (min(now-w.lastAdd, longestGap) - w.meanGap) / gapWeight
	w.lastAdd = now
	due := (now + p.hold).Truncate(tick)
	if urgent || w.meanGap >= quietHolds*p.hold || due <= now {
		p.writes++
		return false
	}
	if !w.listed {
		p.writes++
		w.listed, w.due = true, due
		if p.first == nil {
			p.first = w
			p.timer.Reset(due - now)
		} else {
			p.last.next = w
		}
		p.last = w
	}
	return true
}

// adjustHold ends the window if it is over. The caller holds mu.
func (p *Pacer) adjustHold(now time.Duration) {
	counted := now - p.windowStart
	if counted < window {
		return
	}
	rate := float64(p.writes) / counted.Seconds() / float64(p.processors)
	wanted := float64(maxHold) * min(max(rate-idleRate, 0)/(busyRate-idleRate), 1)
	p.hold += time.Duration((wanted - float64(p.hold)) * min(counted.Seconds()/settling.Seconds(), 1))
	p.windowStart, p.writes = now, 0
}

func (p *Pacer) flushDue() {
	for w := p.nextDue(); w != nil; w = p.nextDue() {
		if w.Flush() != nil {
			w.failed()
		}
	}
}

// nextDue takes a writer from the list. Its write may wait for a slow client, so the rest
// of the list is left to the timer or to another goroutine. Most writes do not wait, and
// that one then finds nothing to do.
func (p *Pacer) nextDue() *Writer {
	now := time.Since(p.started)
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.first
	if w == nil || w.due > now {
		return nil
	}
	p.first, w.next, w.listed = w.next, nil, false
	switch {
	case p.first == nil:
		p.last = nil
	case p.first.due > now:
		p.timer.Reset(p.first.due - now)
	case !p.relieving:
		p.relieving = true
		go p.relieve()
	}
	return w
}

func (p *Pacer) relieve() {
	p.mu.Lock()
	p.relieving = false
	p.mu.Unlock()
	p.flushDue()
}
