package push

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// saveInterval is about how much can be pushed twice after a crash.
	saveInterval = time.Second
	saveTimeout  = 2 * time.Second
	// maxSavedJobs bounds the waiting jobs that outlive a shard's stay on one core.
	maxSavedJobs = 1000

	// gatherPause lets a busy shard's channels be looked at together.
	gatherPause = 100 * time.Millisecond
	// planPatience is how long finding recipients may hold up a shard. After that, or after
	// an error, the rest is left to the queue.
	planPatience = time.Second
	storeRetry   = time.Second
)

// progress is what a shard's next owner needs: how far the feed has been turned into
// jobs, and those that are not finished. It is one record, so the two always agree.
type progress struct {
	Reached shard.Position `json:"reached"`
	Waiting []addressed    `json:"waiting,omitempty"`
}

func progressName(number int) store.RecordName {
	return store.RecordName{Group: "push-progress/" + strconv.Itoa(number)}
}

func (s *Service) local() store.Registry { return s.Peers.RegistryIn(s.Peers.LocalRegion()) }

func (s *Service) onWorkspace(w *workspace.Workspace) {
	if since := w.Record().PushSince; since != 0 {
		s.noteInUse.Do(func() {
			s.since = since
			close(s.inUse)
		})
	}
}

// Follow queues the pushes for a shard's messages. Until some workspace has a device, it
// only sleeps.
func (s *Service) Follow(ctx context.Context, feed *shard.Feed) {
	select {
	case <-s.inUse:
	case <-ctx.Done():
		return
	}
	number := feed.Shard()
	saved, err := people.Read[progress](ctx, s.local(), progressName(number))
	for ; err != nil; saved, err = people.Read[progress](ctx, s.local(), progressName(number)) {
		if !s.pauseAfter(ctx, err) {
			return
		}
	}
	defer s.queue.forget(number)
	for _, waiting := range saved.Waiting {
		s.enqueue(waiting.To, waiting.Job)
	}
	var reached atomic.Int64
	tooOld := shard.Position(protocol.TSOf(s.Chat.Now().Add(-maxAge)))
	reached.Store(int64(min(feed.End(), max(tooOld, cmp.Or(saved.Reached, shard.Position(s.since))))))

	var reading sync.WaitGroup
	reading.Go(func() { s.read(ctx, feed, &reached) })
	for last := false; !last; {
		retry.Sleep(ctx, saveInterval, nil)
		if last = ctx.Err() != nil; last {
			reading.Wait() // so that the last save has all that was queued
		}
		now := progress{shard.Position(reached.Load()), s.queue.waiting(number, maxSavedJobs)}
		if (now.Reached != saved.Reached || !slices.Equal(now.Waiting, saved.Waiting)) && s.save(ctx, number, now) == nil {
			saved = now
		}
	}
}

// pauseAfter waits out a failure of the store, and reports whether to go on.
func (s *Service) pauseAfter(ctx context.Context, err error) bool {
	if ctx.Err() == nil {
		s.complain("cannot follow a shard for push", "error", err)
	}
	retry.Sleep(ctx, storeRetry, nil)
	return ctx.Err() == nil
}

func (s *Service) save(ctx context.Context, number int, reached progress) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	value, err := people.Encode(reached)
	if err != nil {
		return err
	}
	return s.local().Put(ctx, progressName(number), value)
}

func (s *Service) read(ctx context.Context, feed *shard.Feed, reached *atomic.Int64) {
	for ctx.Err() == nil {
		stretches, next, err := feed.Read(ctx, shard.Position(reached.Load()))
		if errors.Is(err, shard.ErrFeedTrimmed) {
			next, err = feed.Start(ctx)
		}
		if err != nil {
			s.pauseAfter(ctx, err)
			continue
		}
		byWorkspace := make(map[string][]job)
		for _, stretch := range stretches {
			id := stretch.Channel
			if w := s.Workspaces.Cached(id.Workspace); w == nil || w.Record().PushSince != 0 {
				events := job{Shard: feed.Shard(), ChannelID: id.ID, After: stretch.After, Seq: stretch.Through, TS: protocol.TS(next)}
				if !s.queue.extend(planner(id.Workspace, id.ID), events) {
					byWorkspace[id.Workspace] = append(byWorkspace[id.Workspace], events)
				}
			}
		}
		s.planOrDefer(ctx, byWorkspace)
		reached.Store(int64(next))
		if s.Chat.Now().Sub(protocol.TS(next).Time()) < gatherPause {
			retry.Sleep(ctx, gatherPause, nil)
		}
	}
}

func (s *Service) planOrDefer(ctx context.Context, byWorkspace map[string][]job) {
	ctx, cancel := context.WithTimeout(ctx, planPatience)
	defer cancel()
	var planning sync.WaitGroup
	for workspace, all := range byWorkspace {
		planning.Go(func() {
			_ = s.plan(ctx, workspace, all) // the queue meets the error again, and logs it
			for _, events := range all {
				if events.After < events.Seq {
					s.enqueue(planner(workspace, events.ChannelID), events)
				}
			}
		})
	}
	planning.Wait()
}

func (s *Service) enqueue(to destination, j job) {
	if !s.queue.add(to, j) {
		s.metrics.dropped.Add(1)
		s.complain("too many devices have pushes waiting, so some are dropped", "service", to.Service)
	}
}
