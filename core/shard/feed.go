package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
)

// feedPause is how long a reader that has caught up lets commits gather.
const feedPause = 25 * time.Millisecond

// ErrFeedTrimmed means that what follows a position is older than [FeedLifetime], and gone.
var ErrFeedTrimmed = errors.New("the feed no longer reaches back that far")

// Position is a place in a shard's feed: the time of a commit, in microseconds. It rises
// strictly within the shard, and is never behind the wall clock. Zero is before all.
type Position int64

// Stretch is a channel's events with After < seq <= Through.
type Stretch struct {
	Channel        store.ChannelID
	After, Through uint64
}

// Feed says which of one shard's channels gained which events. It holds no content, so
// a follower reads events as they stand when it gets to them. A follower that lags
// reads from the store: it holds nothing back, and never slows chat.
type Feed struct {
	shard *shard
	// handling is the Position that Read last gave, or zero while it waits.
	handling atomic.Int64
}

// Shard returns the shard's number.
func (f *Feed) Shard() int { return f.shard.number }

// End returns the position of the latest commit.
func (f *Feed) End() Position {
	p := f.shard.projector
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.backlog); n > 0 {
		return Position(p.backlog[n-1].commit.Time)
	}
	return Position(p.projected)
}

// Start returns the earliest position that can be read from.
func (f *Feed) Start(ctx context.Context) (Position, error) {
	return feedStart(ctx, f.shard.Store, f.shard.number)
}

// Read waits for events after a position. It returns some, in one stretch for each
// channel, and the position that they reach. It can be called from many goroutines.
func (f *Feed) Read(ctx context.Context, after Position) (stretches []Stretch, reached Position, err error) {
	for len(stretches) == 0 {
		var added <-chan struct{}
		if stretches, after, added, err = f.step(ctx, after); err != nil {
			return nil, 0, err
		}
		if added != nil {
			f.handling.Store(0)
		}
		if added != nil && (!await(ctx, added) || !await(ctx, time.After(feedPause))) {
			return nil, 0, ctx.Err()
		}
	}
	f.handling.Store(int64(after))
	return stretches, after, nil
}

// HasEvents reports whether reading from after would give any before it passed through.
func (f *Feed) HasEvents(ctx context.Context, after, through Position) (_ bool, err error) {
	var stretches []Stretch
	for added := (<-chan struct{})(nil); after < through && len(stretches) == 0 && added == nil && err == nil; {
		stretches, after, added, err = f.step(ctx, after)
	}
	return len(stretches) > 0, err
}

// step reads the next commits, which may have no events. If there are none, it returns a
// channel that the next will close.
func (f *Feed) step(ctx context.Context, after Position) (_ []Stretch, reached Position, added <-chan struct{}, _ error) {
	commits, projected, added := f.shard.projector.since(after)
	switch {
	case after < projected:
		stretches, reached, err := f.readStored(ctx, after, projected)
		return stretches, reached, nil, err
	case len(commits) > 0:
		end := Position(commits[len(commits)-1].commit.Time)
		return stretchesOf(pageOf(commits), end, after), end, nil, nil
	}
	return nil, after, added, nil
}

func await[T any](ctx context.Context, ready <-chan T) bool {
	select {
	case <-ready:
		return true
	case <-ctx.Done():
		return false
	}
}

func (f *Feed) readStored(ctx context.Context, after, projected Position) ([]Stretch, Position, error) {
	page, end, err := pageAfter(ctx, f.shard.Store, f.shard.number, after)
	if err != nil {
		return nil, 0, fmt.Errorf("read the feed: %w", err)
	}
	// Looking afterwards also catches pages that were dropped during the read.
	switch start, err := f.Start(ctx); {
	case err != nil:
		return nil, 0, fmt.Errorf("read the feed: %w", err)
	case after < start:
		return nil, 0, ErrFeedTrimmed
	case page == nil:
		return nil, projected, nil
	}
	return stretchesOf(page, end, after), end, nil
}

// since returns the unprojected commits after a position, where the projected ones end,
// and if there is nothing to read a channel that is closed by the next commit.
func (p *projector) since(after Position) (commits []committed, projected Position, added <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	first, _ := slices.BinarySearchFunc(p.backlog, int64(after)+1, func(c committed, time int64) int { return cmp.Compare(c.commit.Time, time) })
	if first == len(p.backlog) && p.added == nil {
		p.added = make(chan struct{})
	}
	return p.backlog[first:], Position(p.projected), p.added
}

func (f *Feed) checkpointName(name string) store.RecordName {
	return store.RecordName{Group: fmt.Sprint("feed\n", f.shard.number), Name: name}
}

// Checkpoint returns the position last saved under a name, or zero.
func (f *Feed) Checkpoint(ctx context.Context, name string) (Position, error) {
	stored, err := f.shard.Store.Get(ctx, f.checkpointName(name))
	return Position(store.NumberIn(stored)), err
}

// Save records how far a follower has got; zero forgets it. After a crash or a takeover
// the checkpoint may be an earlier one, so following is at least once.
func (f *Feed) Save(ctx context.Context, name string, reached Position) error {
	var value []byte
	if reached != 0 {
		value = []byte(store.Number(uint64(reached)))
	}
	return f.shard.Store.Put(ctx, f.checkpointName(name), value)
}

// Channels returns up to limit of the shard's channels that follow after, by workspace
// and then id. It has every one whose creation has been acknowledged, deleted ones too.
func (f *Feed) Channels(ctx context.Context, after store.ChannelID, limit int) ([]store.ChannelID, error) {
	entries, err := f.shard.Store.ScanRows(ctx, store.ShardChannels(f.shard.number), store.RowRange{From: after.Name() + "\x00", Limit: limit})
	ids := make([]store.ChannelID, len(entries))
	for i, entry := range entries {
		ids[i] = store.ChannelNamed(entry.Name)
	}
	return ids, err
}
