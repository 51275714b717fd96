package overload

import (
	"context"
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
	deadline := time.Now().Add(longest)
	for lead := 0; lead < calmLead && ctx.Err() == nil && time.Now().Before(deadline); {
		if g.saturated() {
			lead = max(lead-1, -busyLead)
		} else {
			lead++
		}
		retry.Sleep(ctx, glanceEvery, nil)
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
