package search

import (
	"context"
	"runtime"
	"time"

	"github.com/dunlin-im/dunlin/core/overload"
)

const (
	// floorRate is the events a second that are indexed for each processor, however busy chat
	// is. They take about a fiftieth of it.
	floorRate = 400
	// busyBatchEvents ends a batch while chat is busy, since the engine does not yield in one.
	busyBatchEvents = 200
	// leastWait is enough to tell whether it is.
	leastWait = 50 * time.Millisecond
)

// awaitRoom lets chat go first, and returns how many events the next batch may have.
func awaitRoom(ctx context.Context, load *overload.Gauge) int {
	if load.Yield(ctx, max(busyBatchEvents*time.Second/time.Duration(floorRate*runtime.GOMAXPROCS(0)), leastWait)) {
		return batchEvents
	}
	return busyBatchEvents
}
