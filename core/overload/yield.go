package overload

import (
	"context"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/dunlin-im/dunlin/internal/retry"
)

const (
	glanceEvery = 2 * time.Millisecond
	// Work goes ahead once calm glances outnumber busy ones by calmLead, and a busy
	// spell can set it back by as much as busyLead.
	calmLead, busyLead = 3, 25
)

// Yield follows a step of long work. It returns when chat can spare the processor, or
// after longest, so that the work always gets on.
func (g *Gauge) Yield(ctx context.Context, longest time.Duration) {
	began, written := time.Now(), g.writing.Load()
	for lead := 0; lead < calmLead && ctx.Err() == nil && time.Since(began) < longest; {
		if retry.Sleep(ctx, glanceEvery, nil); g.saturated() && !g.mostlyWriting(began, written) {
			lead = max(lead-1, -busyLead)
		} else {
			lead++
		}
	}
}

// saturated reports whether commands are waiting for the processor. A backlog alone may
// only be waiting for storage, which other work does not slow.
func (g *Gauge) saturated() bool {
	if g.Backlog() == 0 {
		return false
	}
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable)
	return runnable[0].Value.Uint64() > 0 || g.Sheds(Typing)
}

// Wrote notes time that an edge in this process has spent writing to connections.
func (g *Gauge) Wrote(busy time.Duration) { g.writing.Add(int64(busy)) }

// mostlyWriting reports whether writing has had two thirds of the processors' time since
// a moment when its total was written. It takes all that is spare, and given less it only
// puts more in each write.
func (g *Gauge) mostlyWriting(since time.Time, written int64) bool {
	return 3*(g.writing.Load()-written) > 2*int64(time.Since(since))*int64(runtime.GOMAXPROCS(0))
}
