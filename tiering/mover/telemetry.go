package mover

import (
	"context"
	"errors"

	"github.com/dunlin-im/dunlin/internal/telemetry"
)

type metrics struct {
	passes                  telemetry.Outcomes
	moved, expired, written telemetry.Counter
}

func newMetrics(n *telemetry.Node) metrics {
	return metrics{
		passes:  n.Outcomes("tiering_passes_total", "Passes over one workspace, scheduled or asked for."),
		moved:   n.Counter("tiering_moved_events_total", "Events that those moved to cold files."),
		expired: n.Counter("tiering_expired_events_total", "Events that those destroyed, or kept only for a hold."),
		written: n.Counter("tiering_written_bytes_total", "The size of the cold files that those wrote."),
	}
}

// count takes a pass that has ended. One that was stopped, or left to another mover, has no outcome.
func (p *pass) count(ctx context.Context, err error) {
	p.metrics.moved.Add(float64(p.counts.MovedEvents))
	p.metrics.expired.Add(float64(p.counts.ExpiredEvents))
	p.metrics.written.Add(float64(p.counts.WrittenBytes))
	if ctx.Err() == nil && !errors.Is(err, errBusy) {
		p.metrics.passes.Count(err)
	}
}
