package search

import (
	"context"
	"runtime/metrics"
	"time"

	"github.com/dunlin-im/dunlin/core/overload"
)

const (
	// longestYield is how long indexing stands back before it takes one batch anyway. A
	// batch takes a few percent of that, and the index never stops.
	longestYield = 3 * time.Second
	glanceEvery  = 2 * time.Millisecond
	// Indexing goes ahead once calm glances outnumber busy ones by calmLead, and a busy
	// spell can set it back by as much as busyLead.
	calmLead, busyLead = 3, 25
)

// yield returns when chat can spare the processor, or indexing has waited long enough.
func yield(ctx context.Context, load *overload.Gauge) {
	deadline := time.Now().Add(longestYield)
	for lead := 0; lead < calmLead && ctx.Err() == nil && time.Now().Before(deadline); {
		if saturated(load) {
			lead = max(lead-2, -busyLead)
		} else {
			lead++
		}
		sleep(ctx, glanceEvery)
	}
}

// saturated reports whether commands are waiting for the processor. A backlog alone may
// only be waiting for storage, which indexing does not slow.
func saturated(load *overload.Gauge) bool {
	if load.Backlog() == 0 {
		return false
	}
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable)
	return runnable[0].Value.Uint64() > 0 || load.Sheds(overload.Typing)
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
