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
	// List numbers the list of channels that Channel is in, and Seq is its first event that
	// no part accounts for.
	List    int    `json:"list"`
	Channel string `json:"channel"`
	Seq     uint64 `json:"seq"`
	// Begun is set if some of Channel's events have been exported.
	Begun bool `json:"begun"`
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
	lists, list, err := j.channelLists(ctx)
	for i := 0; i < lists && err == nil; i++ {
		var ids []string
		ids, err = list(i)
		if j.progress.Total += int64(len(ids)); i < j.at.List {
			j.progress.Done = j.progress.Total
		}
	}
	if err == nil && j.at.Written.Parts == 0 {
		err = j.beginFirstPart(ctx)
	}
	for err == nil && j.at.List < lists {
		var ids []string
		if ids, err = list(j.at.List); err == nil {
			err = j.exportList(ctx, ids)
		}
		j.at = checkpoint{Written: j.at.Written, List: j.at.List + 1}
	}
	if err != nil {
		return err
	}
	return j.endPart(ctx)
}

// channelLists returns how many sorted lists the channels that may matter are in, and how to
// read one. A whole workspace has one for each shard, so that no list is huge.
func (j *job) channelLists(ctx context.Context) (count int, list func(int) ([]string, error), _ error) {
	if j.All {
		return j.Region.Shards, func(shard int) ([]string, error) { return j.Region.Channels(ctx, shard, j.lease.Workspace) }, j.Region.Flush(ctx)
	}
	ids := make(map[string]bool)
	for _, id := range j.Channels {
		ids[id] = true
	}
	for user := range j.custodians {
		theirs, err := j.Region.ChannelsOf(ctx, j.lease.Workspace, user)
		if err != nil {
			return 0, nil, err
		}
		for _, id := range theirs {
			ids[id] = true
		}
	}
	sorted := slices.Sorted(maps.Keys(ids))
	return 1, func(int) ([]string, error) { return sorted, nil }, nil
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
