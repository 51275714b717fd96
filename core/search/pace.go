package search

import (
	"context"
	"time"

	"github.com/dunlin-im/dunlin/core/overload"
)

// floorRate is the events a second that are indexed however busy chat is. They take
// about a hundredth of one processor.
const floorRate = 400

// yield follows the indexing of some events.
func yield(ctx context.Context, load *overload.Gauge, events int) {
	load.Yield(ctx, time.Duration(events)*time.Second/floorRate)
}
