package mover

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	schedulePoll = 5 * time.Second
	// failurePause is the longest wait before a pass that failed is made again.
	failurePause = 10 * time.Minute
)

// round is a region's latest scheduled pass. Every mover joins one that is not finished.
type round struct {
	Began    protocol.TS `json:"began"`
	Finished bool        `json:"finished"`
}

var roundName = store.RecordName{Group: "tiering-schedule"}

// KeepSchedule makes a pass over every workspace at each interval, until ctx ends.
func (m *Mover) KeepSchedule(ctx context.Context) {
	for m.config.Interval > 0 && ctx.Err() == nil {
		pause := min(schedulePoll, m.config.Interval/4)
		if err := m.joinRound(ctx); err != nil && ctx.Err() == nil {
			pause = min(failurePause, m.config.Interval)
			m.region.Logger.Warn("a scheduled tiering pass failed, and will be made again", "in", pause, "error", err)
		}
		retry.Sleep(ctx, pause, nil)
	}
}

func (m *Mover) joinRound(ctx context.Context) error {
	now := protocol.TSOf(m.region.Now())
	current, err := update(ctx, m.region.Store, roundName, func(r *round) (*round, error) {
		interval := protocol.TS(m.config.Interval.Microseconds())
		// One that began far in the future did so by a clock that was wrong.
		if r = cmp.Or(r, &round{Began: now, Finished: true}); now >= r.Began+interval || r.Began > now+interval+protocol.TS(clockMargin.Microseconds()) {
			return &round{Began: now}, nil
		}
		return r, nil
	})
	if err != nil || current.Finished {
		return err
	}
	if err := m.passEverywhere(ctx); err != nil {
		return err
	}
	_, err = update(ctx, m.region.Store, roundName, func(r *round) (*round, error) {
		r.Finished = r.Finished || r.Began == current.Began
		return r, nil
	})
	return cmp.Or(err, m.forgetLapsedLeases(ctx), m.compactDaily(ctx))
}

// passEverywhere first takes what no other mover has, and then waits for the rest.
func (m *Mover) passEverywhere(ctx context.Context) (failure error) {
	began := protocol.TSOf(m.region.Now())
	tenants, err := m.tenants(ctx)
	if err != nil {
		return err
	}
	for _, impatient := range []bool{true, false} {
		for workspace, t := range tenants { // in a different order on each mover
			p := m.newPass(workspace)
			p.tenant, p.began, p.scheduled, p.impatient = *t, began, true, impatient
			err := p.run(ctx)
			p.count(ctx, err)
			if p.lease.end(ctx); ctx.Err() != nil {
				return ctx.Err()
			}
			if c := p.counts; c.MovedEvents+c.ExpiredEvents+c.WrittenFiles+c.RewrittenFiles > 0 {
				m.region.Logger.Info("tiering", "workspace", workspace, "moved_events", c.MovedEvents, "expired_events", c.ExpiredEvents, "written_files", c.WrittenFiles)
			}
			if errors.Is(err, errBusy) {
				continue
			}
			if delete(tenants, workspace); protocol.HasCode(err, protocol.CodeColdDamaged) {
				// Trying again before the next round would not help.
				m.region.Logger.Error("a cold file is damaged", "workspace", workspace, "error", err)
			} else {
				failure = cmp.Or(failure, err)
			}
		}
	}
	return failure
}

func (m *Mover) tenants(ctx context.Context) (map[string]*tenant, error) {
	tenants, err := make(map[string]*tenant), m.region.Flush(ctx)
	for shard := 0; shard < m.region.Shards && err == nil; shard++ {
		var found map[string]*store.Usage
		found, err = m.region.Tenants(ctx, shard)
		for workspace, usage := range found {
			tenants[workspace] = cmp.Or(tenants[workspace], new(tenant))
			tenants[workspace].add(shard, usage)
		}
	}
	return tenants, err
}
