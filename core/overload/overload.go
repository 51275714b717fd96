// Package overload says what a core sheds when work arrives faster than it is done.
// It measures the commands that have been taken and not answered, which is both the
// memory that they hold and how long the next must wait. When processors are what is
// short, commands pile up unread in the kernel instead, where they can be neither counted
// nor refused. So while input waits to be read, every threshold is lower: less is taken
// on, and the time saved goes to reading.
//
// Invariant: only work that has not been acknowledged is shed.
package overload

import (
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// Work is something that can be shed. Its value is the backlog, in bytes, at which it
// is. A short message counts as about a kibibyte.
type Work int64

// The order in which work is shed.
const (
	Typing        Work = 2 << 20
	Presence      Work = 4 << 20
	GroupReceipts Work = 8 << 20
	// BusiestWorkspaces is whatever they ask, on a core that serves others too.
	BusiestWorkspaces Work = 16 << 20
	// Commands are new sends, and all else that changes a channel, and new connections.
	Commands Work = 32 << 20
)

// Input may wait for lateAfter. Each further halveEvery halves the thresholds, up to
// mostHalvings times, which leaves room for some hundreds of commands.
const (
	lateAfter    = 500 * time.Millisecond
	halveEvery   = 100 * time.Millisecond
	mostHalvings = 5
)

// Gauge is one core's backlog. The zero value is ready to use.
type Gauge struct {
	bytes   atomic.Int64
	late    atomic.Pointer[lateness]
	writing atomic.Int64 // nanoseconds
}

type lateness struct {
	halvings int
	until    time.Time
}

// InputWaited notes how long a connection with something to say has waited to be read.
// That counts for up to a second, by when a reader that is still behind has said so again.
func (g *Gauge) InputWaited(wait time.Duration) {
	if halvings := min(int((wait-lateAfter)/halveEvery), mostHalvings); halvings > 0 && halvings >= g.halvings() {
		g.late.Store(&lateness{halvings, time.Now().Add(min(wait, lateAfter+mostHalvings*halveEvery))})
	}
}

func (g *Gauge) halvings() int {
	if late := g.late.Load(); late != nil && time.Until(late.until) > 0 {
		return late.halvings
	}
	return 0
}

// Add counts bytes as taken, or if negative as answered.
func (g *Gauge) Add(bytes int) { g.bytes.Add(int64(bytes)) }

// Backlog returns the bytes that are waiting.
func (g *Gauge) Backlog() int64 { return g.bytes.Load() }

// Sheds reports whether work of this kind is to be dropped or refused now.
func (g *Gauge) Sheds(work Work) bool {
	backlog := Work(g.Backlog())
	return backlog >= work>>mostHalvings && backlog >= work>>g.halvings()
}

// Refusal returns what the sender of shed work is told.
func Refusal() error {
	return protocol.Errorf(protocol.CodeOverloaded, "the server has too much work waiting")
}
