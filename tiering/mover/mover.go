// Package mover runs passes over a region's history: it applies retention, moves old events
// to cold files, and keeps those files few and free of what has been destroyed.
//
// Invariant: a channel's owner alone says where its events are, by a compare-and-swap. A file
// is recorded before it is written, verified before any channel points at it, and deleted only
// when none does or still could. So movers may die, or overlap, at any step. Their leases only
// save work.
package mover

import (
	"context"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/protocol"
)

// DefaultFileBytes is the size at which a file is finished.
const DefaultFileBytes = 32 << 20

// Config configures a [Mover]. The zero value makes only the passes that are asked for.
type Config struct {
	// Interval is the time from one scheduled pass to the next.
	Interval time.Duration
	// Class, if set, is the storage class of files whose latest event is ClassAfter old.
	Class      string
	ClassAfter time.Duration
	// FileBytes is zero for DefaultFileBytes.
	FileBytes int
}

// Mover is one node's part in its region's tiering.
type Mover struct {
	region  *region.Region
	name    string
	config  Config
	metrics metrics
	// leases has the id of each that this mover holds.
	leases sync.Map
	// writing has room for one, so that the node has one file at a time in memory.
	writing chan struct{}
	// compactedAt belongs to the schedule.
	compactedAt time.Time
}

// New returns a mover. Its name is the same after a restart, and no other mover's.
func New(r *region.Region, name string, config Config) *Mover {
	if config.FileBytes == 0 {
		config.FileBytes = DefaultFileBytes
	}
	return &Mover{region: r, name: name, config: config, metrics: newMetrics(r.Telemetry), writing: make(chan struct{}, 1)}
}

// Serve makes the passes that admins ask for, until ctx ends.
func (m *Mover) Serve(ctx context.Context) {
	worker := &jobs.Worker{Queue: m.region.Jobs, Kind: region.TieringRun, Handle: m.handle, Name: m.name, Logger: m.region.Logger}
	worker.Run(ctx)
}

func (m *Mover) handle(ctx context.Context, run *jobs.Run) (any, error) {
	counts, err := jobs.Decode[protocol.TieringCounts](run.Checkpoint)
	if err != nil {
		return nil, err
	}
	more, err := m.Pass(ctx, run.Workspace, run.Report)
	counts.Add(more)
	if err == nil {
		run.Report(protocol.Progress{Stage: "compacting"})
		err = m.compactFor(ctx, run.Workspace)
	}
	if failure := protocol.ColdFailure(err); failure != nil {
		// The storage's client has tried often enough, and someone is waiting to hear.
		m.region.Logger.Warn("a tiering pass failed", "workspace", run.Workspace, "error", err)
		failure = new(*failure)
		failure.RetryAfterMS = 0
		return counts, failure
	}
	if err != nil {
		_ = run.Save(ctx, counts) // it only keeps the counts for the next attempt
	}
	return counts, err
}

// Pass does all that is due in the region for a workspace, waiting for what other movers have
// taken on. It carries on past a channel or a file that fails. report may be nil.
func (m *Mover) Pass(ctx context.Context, workspace string, report func(protocol.Progress)) (protocol.TieringCounts, error) {
	p := m.newPass(workspace)
	defer p.lease.end(ctx)
	p.report = report
	err := p.findShards(ctx)
	if err == nil {
		err = p.run(ctx)
	}
	p.count(ctx, err)
	return p.counts, err
}

// Purge returns nil once no object of a workspace holds anything that was erased or destroyed
// before the call. It returns how many files it wrote again, or found it could delete.
func (m *Mover) Purge(ctx context.Context, workspace string) (rewritten int, err error) {
	if m.region.Objects == nil {
		return 0, nil
	}
	p := m.newPass(workspace)
	defer p.lease.end(ctx)
	// A file begun from now on is made of what is left. One begun earlier is stale once it
	// has settled, if it holds more.
	if err = p.awaitUnsettled(ctx); err == nil {
		err = p.rewriteStale(ctx)
	}
	return int(p.counts.RewrittenFiles), err
}
