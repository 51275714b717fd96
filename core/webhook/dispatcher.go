package webhook

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/internal/retry"
)

const (
	dispatchedName = "webhooks"
	// dispatchedInterval is how often a dispatcher saves, and the least by which what it
	// saves trails it: a core may hear late of a webhook that the last owner knew.
	dispatchedInterval = time.Minute
)

// dispatcher reads one shard's feed for all webhooks, and starts a follower for each that
// has work there.
//
// Invariant: a webhook whose own checkpoint is idle has nothing waiting before the
// dispatcher's checkpoint.
type dispatcher struct {
	*Service
	feed  feed
	tasks sync.WaitGroup
	// origin is where this stay of the shard began to read.
	origin shard.Position

	mu   sync.Mutex // guards the fields below, and is taken before a follower's
	read shard.Position
	// latest is how far to read for all of each workspace's events since origin.
	latest map[string]shard.Position
	// joined are the endpoints that have been given all that was read before they were known.
	joined map[*endpoint]bool
	active map[*endpoint]*follower
}

// Follow serves every webhook from a shard. Until there has been one, it only sleeps.
func (s *Service) Follow(ctx context.Context, feed *shard.Feed) { s.follow(ctx, feed) }

func (s *Service) follow(ctx context.Context, from feed) {
	d := &dispatcher{Service: s, feed: from, latest: make(map[string]shard.Position), active: make(map[*endpoint]*follower), joined: make(map[*endpoint]bool)}
	s.dispatchers.Store(d, nil)
	defer s.dispatchers.Delete(d)
	defer d.tasks.Wait()
	s.persevere(ctx, d.resume, d.readMore)
}

// persevere does first, and then next over and over, retrying either, until ctx ends.
func (s *Service) persevere(ctx context.Context, first, next func(context.Context) error) {
	for step := first; ctx.Err() == nil; {
		if err := step(ctx); err == nil {
			step = next
		} else if ctx.Err() == nil {
			s.complaints.Do(func() { s.Logger.Warn("cannot follow a shard for webhooks", "error", err) })
			retry.Sleep(ctx, storeRetry, nil)
		}
	}
}

func (d *dispatcher) resume(ctx context.Context) error {
	saved, err := d.feed.Checkpoint(ctx, dispatchedName)
	if err != nil {
		return err
	}
	for saved == 0 {
		all, changed := d.allEndpoints()
		if len(all) > 0 {
			saved = max(1, d.feed.End())
			err = d.feed.Save(ctx, dispatchedName, saved)
		} else {
			retry.Sleep(ctx, time.Hour, changed)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	d.origin, d.read = saved, saved
	d.tasks.Go(func() { d.tend(ctx) })
	return nil
}

func (d *dispatcher) readMore(ctx context.Context) error {
	stretches, reached, err := d.feed.Read(ctx, d.read)
	var unsure []*endpoint
	if errors.Is(err, shard.ErrFeedTrimmed) {
		// Any of them may have lost events, and its follower records that.
		unsure, _ = d.allEndpoints()
		reached, err = d.feed.Start(ctx)
	}
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range unsure {
		d.wake(ctx, e, reached)
	}
	for _, stretch := range stretches {
		d.latest[stretch.Channel.Workspace] = reached
		for _, e := range d.endpointsOf(stretch.Channel.Workspace) {
			if hook, _ := e.current(); wants(hook.ChannelIDs, stretch.Channel.ID) {
				d.wake(ctx, e, reached)
			}
		}
	}
	d.read = reached
	return nil
}

// wake has an endpoint's follower read through a position. The caller holds mu.
func (d *dispatcher) wake(ctx context.Context, e *endpoint, through shard.Position) *follower {
	f := d.active[e]
	if f == nil {
		since := d.origin
		if d.joined[e] {
			since = d.read
		}
		f = d.start(ctx, e, since)
	}
	f.owed.Store(max(f.owed.Load(), int64(through)))
	return f
}

// start gives an endpoint a follower. The caller holds mu.
func (d *dispatcher) start(ctx context.Context, e *endpoint, since shard.Position) *follower {
	f := d.newFollower(e, d.feed, since)
	f.owed.Store(int64(max(d.origin, d.latest[e.tenant.ID()])))
	d.active[e] = f
	d.tasks.Go(func() {
		rested := f.run(ctx)
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.active, e)
		// It may have been woken, or ended, as it was stopping.
		if owed := f.owed.Load(); rested && (int64(f.read) < owed || e.alive.Err() != nil) {
			d.start(ctx, e, f.read).owed.Store(owed)
		}
	})
	return f
}

// tend joins new endpoints, and saves the dispatcher's checkpoint.
func (d *dispatcher) tend(ctx context.Context) {
	ticker := time.NewTicker(dispatchedInterval)
	defer ticker.Stop()
	for saved, trailing := d.origin, d.origin; ; {
		select {
		case <-d.join(ctx):
		case <-ctx.Done():
			return
		case <-ticker.C:
			safe, read := d.progress(ctx)
			if safe = min(safe, trailing); safe > saved && d.feed.Save(ctx, dispatchedName, safe) == nil {
				saved = safe
			}
			trailing = read
		}
	}
}

// join has each new endpoint look at its checkpoint, one at a time, and each that has
// ended remove it. It returns a channel that is closed when there are more.
func (d *dispatcher) join(ctx context.Context) <-chan struct{} {
	all, changed := d.allEndpoints()
	d.mu.Lock()
	for e := range d.joined {
		if e.alive.Err() != nil {
			d.wake(ctx, e, 0)
			delete(d.joined, e)
		}
	}
	all = slices.DeleteFunc(all, func(e *endpoint) bool { return d.joined[e] })
	d.mu.Unlock()
	for _, e := range all {
		d.mu.Lock()
		f := d.wake(ctx, e, d.latest[e.tenant.ID()])
		d.mu.Unlock()
		if <-f.settled; ctx.Err() != nil {
			break
		}
		d.mu.Lock()
		d.joined[e] = true
		d.mu.Unlock()
	}
	return changed
}

// progress returns the position that is safe to save, or zero, and how far it has read.
func (d *dispatcher) progress(ctx context.Context) (safe, read shard.Position) {
	d.mu.Lock()
	read, workspaces := d.read, slices.Collect(maps.Keys(d.latest))
	d.mu.Unlock()
	// A workspace that this core has not loaded may have webhooks.
	for _, id := range workspaces {
		if d.load(ctx, id) != nil {
			return 0, read
		}
	}
	if d.join(ctx); ctx.Err() != nil {
		return 0, read
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	safe = read
	for _, f := range d.active {
		if !f.recorded.Load() {
			safe = min(safe, f.since)
		}
	}
	return safe, read
}
