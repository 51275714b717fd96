package edges

import (
	"context"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/internal/wake"
)

// work counts the frames and REST calls in progress.
type work struct {
	count    atomic.Int64
	draining atomic.Bool
	idle     wake.Signal
}

func (w *work) begin() { w.count.Add(1) }

// tryBegin counts before it looks, so drain either waits for this work or refuses it.
func (w *work) tryBegin() bool {
	w.begin()
	if w.draining.Load() {
		w.end()
		return false
	}
	return true
}

func (w *work) end() {
	if w.count.Add(-1) == 0 && w.draining.Load() {
		w.idle.Notify()
	}
}

func (w *work) drain(ctx context.Context) error {
	w.draining.Store(true)
	return w.idle.Until(ctx, func() bool { return w.count.Load() == 0 })
}
