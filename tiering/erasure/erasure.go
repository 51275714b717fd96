// Package erasure removes one user's data from a region.
//
// Invariant: whatever is erased is first hidden from members, whether or not the policy
// lets it go, and is destroyed only by a command that asks the policy. Every step is
// harmless to repeat.
package erasure

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/erasure"
	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	parallelErasures = 4
	// saveInterval is the most work that a restart repeats, beyond one channel's.
	saveInterval = 2 * time.Second
)

// Eraser does a region's erasures.
type Eraser struct {
	Region *region.Region
	// Name is that of a [jobs.Worker].
	Name string
	// Purge returns once no cold file of the workspace holds anything that has been erased.
	Purge func(ctx context.Context, workspace string) (rewritten int, err error)
}

// Run works until ctx ends.
func (e Eraser) Run(ctx context.Context) {
	var waking sync.WaitGroup
	defer waking.Wait()
	waking.Go(func() { e.keepWaking(ctx) })
	e.work(ctx)
}

func (e Eraser) work(ctx context.Context) {
	worker := jobs.Worker{Queue: e.Region.Jobs, Kind: erasure.Kind, Handle: e.handle, Parallel: parallelErasures, Name: e.Name, Logger: e.Region.Logger}
	worker.Run(ctx)
}

// checkpoint is how far a job has got. A round goes through all of the user's data once.
type checkpoint struct {
	// Rounds have ended. The report is of them all, but for what is kept.
	Rounds int `json:"rounds"`
	protocol.ErasureReport
	// Revision is the policy's when the round began, and FirstFree the earliest that
	// keep_at_least lets anything go.
	Revision  uint64 `json:"revision"`
	FirstFree int64  `json:"first_free,omitzero"`
	// RecordsDone comes first, and then the channels through After.
	RecordsDone bool   `json:"records_done,omitzero"`
	After       string `json:"after,omitzero"`
	// Ahead has the last ts of each channel whose log ran ahead of the clock when it was first
	// read, as after a clock has stepped back. What came before the request has such a ts there.
	Ahead map[string]int64 `json:"ahead,omitempty"`
}

// job is one erasure, while it runs.
type job struct {
	Eraser
	people.Erasing
	checkpoint
	run *jobs.Run
}

func (e Eraser) handle(ctx context.Context, run *jobs.Run) (any, error) {
	request, requestErr := jobs.Decode[protocol.ErasureRequest](run.Request)
	at, atErr := jobs.Decode[checkpoint](run.Checkpoint)
	if err := cmp.Or(requestErr, atErr); err != nil {
		return nil, err
	}
	erasing := people.Erasing{ID: people.ID{Workspace: run.Workspace, User: request.UserID}, Through: run.CreatedTS, DryRun: request.DryRun}
	j := &job{Eraser: e, Erasing: erasing, checkpoint: at, run: run}
	err := j.round(ctx)
	report := j.ErasureReport
	if err == nil && !j.DryRun {
		err = j.conclude(ctx)
	}
	return report, err
}

func (j *job) save(ctx context.Context) error { return j.run.Save(ctx, j.checkpoint) }

func (j *job) round(ctx context.Context) error {
	if !j.DryRun {
		// Should the job fail, it is tried again then.
		if err := j.await(ctx, waiting{Until: protocol.TSOf(j.Region.Now().Add(retryAfter)), Revision: math.MaxInt64}); err != nil {
			return err
		}
	}
	if !j.RecordsDone {
		if err := j.eraseRecords(ctx); err != nil {
			return err
		}
	}
	if err := j.eraseChannels(ctx); err != nil {
		return err
	}
	if err := j.deleteExports(ctx); err != nil || j.DryRun {
		return err
	}
	j.run.Report(protocol.Progress{Stage: "rewriting cold files"})
	if _, err := j.Purge(ctx, j.Workspace); err != nil {
		return err
	}
	j.run.Report(protocol.Progress{Stage: "compacting"})
	return j.Region.Compact(ctx)
}

func (j *job) eraseRecords(ctx context.Context) error {
	p, err := j.Region.Chat.PolicyOf(ctx, j.Workspace)
	if err != nil {
		return err
	}
	report, err := erasure.EraseRecords(ctx, j.Region, erasure.RecordsRequest{Erasing: j.Erasing, Again: j.Rounds > 0})
	if err != nil {
		return err
	}
	j.Merge(report)
	j.Revision, j.RecordsDone = p.OrDefault().Revision, true
	return j.save(ctx)
}

func (j *job) eraseChannels(ctx context.Context) error {
	ids, err := j.Region.ChannelsOf(ctx, j.Workspace, j.User)
	if err != nil {
		return err
	}
	next, _ := slices.BinarySearch(ids, j.After+"\x00")
	for saved := time.Now(); next < len(ids); next++ {
		j.run.Report(protocol.Progress{Stage: "channels", Done: int64(next), Total: int64(len(ids))})
		if err := j.eraseChannel(ctx, store.ChannelID{Workspace: j.Workspace, ID: ids[next]}); err != nil {
			return err
		}
		if j.After = ids[next]; time.Since(saved) > saveInterval {
			if saved, err = time.Now(), j.save(ctx); err != nil {
				return err
			}
		}
	}
	return j.save(ctx)
}

// conclude ends the job, or has it wait for whatever keeps the rest.
func (j *job) conclude(ctx context.Context) error {
	if len(j.Kept)+len(j.AwaitedExports) == 0 {
		return nil
	}
	until := waiting{Revision: j.Revision}
	for _, kept := range j.Kept {
		until.Until = max(until.Until, kept.UntilTS)
	}
	// Messages come free one by one over years, and a round reads all of the user's channels.
	until.Until = min(until.Until, max(protocol.TS(j.FirstFree), protocol.TSOf(j.Region.Now().Add(roundInterval))))
	if len(j.AwaitedExports) > 0 {
		until.Until = protocol.TSOf(j.Region.Now().Add(exportsInterval))
	}
	next := checkpoint{Rounds: j.Rounds + 1, ErasureReport: j.ErasureReport, Ahead: j.Ahead}
	next.Kept = nil
	return cmp.Or(j.await(ctx, until), j.run.Save(ctx, next), jobs.ErrDeferred)
}
