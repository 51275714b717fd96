package search

import (
	"context"
	"runtime/metrics"
	"time"

	"github.com/dunlin-im/dunlin/core/overload"
)

const (
	// floorRate is the events a second that are indexed however busy chat is. They take
	// about a twentieth of one processor.
	floorRate   = 2000
	glanceEvery = 2 * time.Millisecond
	// Indexing goes ahead once calm glances outnumber busy ones by calmLead, and a busy
	// spell can set it back by as much as busyLead.
	calmLead, busyLead = 3, 25
)

// yield follows the indexing of some events. It returns when chat can spare the
// processor, or when any longer would fall below floorRate.
func yield(ctx context.Context, load *overload.Gauge, events int) {
	deadline := time.Now().Add(time.Duration(events) * time.Second / floorRate)
	for lead := 0; lead < calmLead && ctx.Err() == nil && time.Now().Before(deadline); {
		if saturated(load) {
			lead = max(lead-1, -busyLead)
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
