package webhook

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxLanes bounds the channels of one shard that have events waiting for one webhook.
	maxLanes = 64

	// saveInterval is about how much is sent again after a crash, and how long a follower
	// outlasts its work.
	saveInterval = time.Second
	saveTimeout  = 2 * time.Second
	storeRetry   = time.Second

	// replayLead is how much earlier than an event's ts its commit can be dated.
	replayLead = shard.Position(time.Second / time.Microsecond)
)

// feed is what a follower needs of a [shard.Feed].
type feed interface {
	Start(context.Context) (shard.Position, error)
	End() shard.Position
	Read(ctx context.Context, after shard.Position) ([]shard.Stretch, shard.Position, error)
	Checkpoint(ctx context.Context, name string) (shard.Position, error)
	Save(ctx context.Context, name string, reached shard.Position) error
}

// follower delivers one shard's events to one endpoint, with a lane for each channel. It
// runs only while there are some. Its checkpoint is negated when it stops for want of
// work, which marks it idle: the dispatcher then knows where the next event is.
//
// Overflow: with no lane free it stops reading, and the feed keeps the rest.
type follower struct {
	*Service
	endpoint *endpoint
	feed     feed
	free     chan struct{} // a place for each lane
	tasks    sync.WaitGroup
	// since is where to start if the checkpoint is idle, and owed how far to read at least.
	since shard.Position
	owed  atomic.Int64
	// recorded says that the checkpoint is not idle, so the dispatcher's may pass since.
	recorded atomic.Bool
	// settled is closed once it is at work, or has stopped.
	settled chan struct{}
	saved   shard.Position

	mu sync.Mutex // guards the fields below, and every lane
	// read is how far the feed's events have been given to lanes, or zero before it is known.
	read  shard.Position
	lanes map[string]*lane
	// admitting says that lanes may have been given events beyond read, and resting that
	// they will be given no more.
	admitting, resting bool
}

// span is a channel's events with after < seq <= through, all in the feed after since.
type span struct {
	after, through uint64
	since          shard.Position
	// ts is about when the first of them happened.
	ts protocol.TS
}

// lane is one channel's waiting events. New ones join next, so that current comes to an
// end, and the checkpoint moves, however busy the channel stays.
type lane struct {
	channelID string
	current   span
	next      *span
	failure   protocol.WebhookState
}

func (s *Service) newFollower(e *endpoint, from feed, since shard.Position) *follower {
	return &follower{Service: s, endpoint: e, feed: from, since: since, settled: make(chan struct{}), free: make(chan struct{}, maxLanes), lanes: make(map[string]*lane)}
}

func (f *follower) checkpointName() string {
	return "webhook\n" + f.endpoint.tenant.ID() + "\n" + f.endpoint.run
}

func (f *follower) skippedName() string { return f.checkpointName() + "\nskipped" }

// run returns when the shard leaves this core, the endpoint ends, or there is no more to
// do. It reports whether it was the last.
func (f *follower) run(ctx context.Context) (rested bool) {
	following, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(f.endpoint.alive, stop)()
	settle := sync.OnceFunc(func() { close(f.settled) })
	defer settle()

	f.persevere(following, func(ctx context.Context) error {
		if err := f.resume(ctx); err != nil {
			return err
		}
		if f.rest() {
			stop()
			return nil
		}
		settle()
		f.tasks.Go(func() {
			f.keepSaving(ctx)
			stop()
		})
		return nil
	}, f.readMore)
	f.tasks.Wait()

	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer done()
	// If these fail, some events are sent again, or two small records are left over.
	if f.endpoint.alive.Err() != nil {
		_, _ = f.feed.Save(ctx, f.checkpointName(), 0), f.feed.Save(ctx, f.skippedName(), 0)
		return false
	}
	switch reached := f.progress(); {
	case reached == 0:
	case !f.resting:
		_ = f.feed.Save(ctx, f.checkpointName(), reached)
	case f.saved >= 0 || reached > max(-f.saved, f.since):
		_ = f.feed.Save(ctx, f.checkpointName(), -reached)
	}
	return f.resting
}

// rest reports whether all that is owed has been delivered. If so, no more is admitted.
func (f *follower) rest() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.resting = !f.admitting && len(f.lanes) == 0 && int64(f.read) >= f.owed.Load()
	return f.resting
}

func (f *follower) resume(ctx context.Context) error {
	saved, err := f.feed.Checkpoint(ctx, f.checkpointName())
	skipped, skippedErr := f.feed.Checkpoint(ctx, f.skippedName())
	if err = cmp.Or(err, skippedErr); err != nil {
		return err
	}
	hook, _ := f.endpoint.current()
	from, end := shard.Position(hook.From), f.feed.End()
	if hook.Run > 0 {
		from -= replayLead
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// The feed's end is the earlier if this core's clock is behind that of the one asked.
	f.read, f.saved = cmp.Or(saved, max(1, min(from, end))), saved
	if saved < 0 {
		f.read = max(-saved, f.since)
	}
	f.endpoint.noteSkipped(skipped)
	return nil
}

func (f *follower) readMore(ctx context.Context) error {
	stretches, reached, err := f.feed.Read(ctx, f.read)
	if errors.Is(err, shard.ErrFeedTrimmed) {
		reached, err = f.skip(ctx)
	}
	if err != nil {
		return err
	}
	f.mu.Lock()
	f.admitting = !f.resting
	admitting := f.admitting
	f.mu.Unlock()
	if !admitting {
		return nil
	}
	for _, stretch := range stretches {
		if stretch.Channel.Workspace != f.endpoint.tenant.ID() {
			continue
		}
		if hook, _ := f.endpoint.current(); !wants(hook.ChannelIDs, stretch.Channel.ID) {
			continue
		}
		if err := f.admit(ctx, stretch.Channel.ID, span{stretch.After, stretch.Through, f.read, protocol.TS(reached)}); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.read, f.admitting = reached, false
	return nil
}

// wants reports whether a filter, which if empty takes everything, takes item.
func wants[T comparable](filter []T, item T) bool {
	return len(filter) == 0 || slices.Contains(filter, item)
}

// skip returns where the feed now begins, having recorded that what lay before is lost.
func (f *follower) skip(ctx context.Context) (shard.Position, error) {
	start, err := f.feed.Start(ctx)
	if err == nil {
		err = f.feed.Save(ctx, f.skippedName(), start)
	}
	if err != nil {
		return 0, err
	}
	hook, _ := f.endpoint.current()
	f.Logger.Warn("a webhook fell behind what is kept, and skips events", "workspace", f.endpoint.tenant.ID(), "webhook", hook.ID, "through", protocol.TS(start))
	f.endpoint.noteSkipped(start)
	return start, nil
}

// admit gives events to their channel's lane, waiting for one if need be.
func (f *follower) admit(ctx context.Context, channelID string, events span) error {
	f.mu.Lock()
	l := f.lanes[channelID]
	if l != nil {
		l.next = cmp.Or(l.next, &events)
		l.next.through = events.through
	}
	f.mu.Unlock()
	if l != nil {
		return nil
	}
	select {
	case f.free <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	l = &lane{channelID: channelID, current: events}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lanes[channelID] = l
	f.tasks.Go(func() {
		f.drive(ctx, l)
		<-f.free
	})
	return nil
}

// advance notes that a lane's events are dealt with through a seq. It reports whether any
// remain, and if not removes the lane.
func (f *follower) advance(l *lane, through uint64) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	l.current.after, l.failure = through, protocol.WebhookState{}
	switch {
	case through < l.current.through:
	case l.next != nil:
		l.current, l.next = *l.next, nil
	default:
		delete(f.lanes, l.channelID)
		return false
	}
	return true
}

// progress returns the position before which nothing waits.
func (f *follower) progress() shard.Position {
	f.mu.Lock()
	defer f.mu.Unlock()
	reached := f.read
	for _, l := range f.lanes {
		reached = min(reached, l.current.since)
	}
	return reached
}

// keepSaving returns when ctx ends, or the follower can rest.
func (f *follower) keepSaving(ctx context.Context) {
	for {
		if retry.Sleep(ctx, saveInterval, nil); ctx.Err() != nil || f.rest() {
			return
		}
		if reached := f.progress(); reached != f.saved && f.feed.Save(ctx, f.checkpointName(), reached) == nil {
			f.saved = reached
		}
		f.recorded.Store(f.saved > 0)
	}
}
