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
	// The wait is this many times shorter while commands keep coming, and writers only soak
	// up the processors. With none coming, they will soon be done.
	soakedShortening = 8
)

// Yield comes between the steps of long work. It returns true when chat can spare the
// processor, or false after longest, so that the work always gets on.
func (g *Gauge) Yield(ctx context.Context, longest time.Duration) (calm bool) {
	began, written := time.Now(), g.writing.Load()
	for lead := 0; lead < calmLead; {
		waited, writing := time.Since(began), g.writing.Load()
		if ctx.Err() != nil || waited >= longest || waited >= longest/soakedShortening && g.Backlog() > 0 && soaked(waited, writing-written) {
			return false
		}
		if retry.Sleep(ctx, glanceEvery, nil); g.saturated() || soaked(time.Since(began)-waited, g.writing.Load()-writing) {
			lead = max(lead-1, -busyLead)
		} else {
			lead++
		}
	}
	return true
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

// soaked reports whether writing took two thirds of the processors' time. It takes all that
// is spare, and given less it only puts more in each write.
func soaked(wall time.Duration, writing int64) bool {
	return 3*writing > 2*int64(wall)*int64(runtime.GOMAXPROCS(0))
}
