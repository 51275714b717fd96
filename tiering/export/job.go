package export

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/exports"
	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/internal/dates"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	viewsAtOnce = 256
	// After each stint of work, an export waits up to longestYield for chat to be calm.
	stint, longestYield = 20 * time.Millisecond, 200 * time.Millisecond
)

// checkpoint is the parts that are stored, and where the next begins.
type checkpoint struct {
	Written protocol.ManifestRegion `json:"written"`
	// Channels go in order of id, as they lie in cold files. Seq is Channel's first event that
	// no part accounts for.
	Channel string `json:"channel"`
	Seq     uint64 `json:"seq"`
	// Begun is set if some of Channel's events have been exported.
	Begun bool `json:"begun"`
	// Ended is set once every channel is accounted for.
	Ended bool `json:"ended"`
}

// job is one attempt at a region's share of an export.
type job struct {
	Exporter
	exports.Order
	lease  *jobs.Run
	zone   *time.Location
	people *directory
	// custodians are the scope's users.
	custodians map[string]bool

	at       checkpoint
	part     *part // nil between parts
	progress protocol.Progress
	rested   time.Time
}

func (e Exporter) newJob(run *jobs.Run) (*job, error) {
	order, orderErr := jobs.Decode[exports.Order](run.Request)
	at, checkpointErr := jobs.Decode[checkpoint](run.Checkpoint)
	zone, zoneErr := dates.Zone("time_zone", order.TimeZone)
	j := &job{Exporter: e, Order: order, lease: run, zone: zone, at: at, custodians: make(map[string]bool), rested: time.Now()}
	j.at.Written.Region, j.progress.Stage = run.Region, "channels"
	j.people = &directory{registry: e.Region.Chat.Backend, workspace: run.Workspace}
	for _, user := range order.Users {
		j.custodians[user] = true
	}
	return j, cmp.Or(orderErr, checkpointErr, zoneErr, order.Validate(), e.stored().CheckStorage())
}

func (j *job) run(ctx context.Context) error {
	defer j.discardPart()
	if j.at.Ended {
		return nil
	}
	each, err := j.channels(ctx)
	if err == nil {
		err = each(ctx, func(ids []string) error {
			j.progress.Total += int64(len(ids))
			return nil
		})
	}
	if err == nil && j.at.Written.Parts == 0 {
		err = j.beginFirstPart(ctx)
	}
	if err == nil {
		err = each(ctx, func(ids []string) error { return j.exportList(ctx, ids) })
	}
	if err != nil {
		return err
	}
	j.at = checkpoint{Written: j.at.Written, Ended: true}
	return j.endPart(ctx)
}

// eachList visits some channels' ids in order, a list at a time, so that none is huge.
type eachList func(ctx context.Context, visit func(ids []string) error) error

// channels returns those that may matter.
func (j *job) channels(ctx context.Context) (eachList, error) {
	if j.All {
		return func(ctx context.Context, visit func([]string) error) error {
			return j.Region.EachChannels(ctx, j.lease.Workspace, visit)
		}, j.Region.Flush(ctx)
	}
	ids := make(map[string]bool)
	for _, id := range j.Channels {
		ids[id] = true
	}
	for user := range j.custodians {
		theirs, err := j.Region.ChannelsOf(ctx, j.lease.Workspace, user)
		if err != nil {
			return nil, err
		}
		for _, id := range theirs {
			ids[id] = true
		}
	}
	sorted := slices.Sorted(maps.Keys(ids))
	return func(_ context.Context, visit func([]string) error) error { return visit(sorted) }, nil
}

func (j *job) exportList(ctx context.Context, ids []string) error {
	first, _ := slices.BinarySearch(ids, j.at.Channel)
	j.progress.Done += int64(first)
	for some := range slices.Chunk(ids[first:], viewsAtOnce) {
		views, err := j.Region.Views(ctx, j.lease.Workspace, some)
		if err != nil {
			return err
		}
		for _, view := range views {
			if view.ID.ID != j.at.Channel {
				j.at.Channel, j.at.Seq, j.at.Begun = view.ID.ID, 1, false
			}
			if view.Info != nil && view.Info.CreatedTs <= int64(j.AsOf) && cmp.Or(view.Region, j.Region.Name) == j.Region.Name {
				if err := j.exportChannel(ctx, view); err != nil {
					return err
				}
			}
			j.progress.Done++
			j.lease.Report(j.progress)
		}
	}
	return nil
}

// step follows each piece of work, once j.at is past it.
func (j *job) step(ctx context.Context) error {
	if time.Since(j.rested) > stint {
		if load := j.Region.Load; load != nil && load.Backlog() > 0 {
			load.Yield(ctx, longestYield)
		}
		j.rested = time.Now()
	}
	if j.part != nil && j.part.reaches(j.Limits) {
		return j.endPart(ctx)
	}
	return ctx.Err()
}
