package search

import (
	"context"
	"errors"
	"time"

	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
)

const (
	checkpointName = "search"
	// saveInterval is the most often that a shard's checkpoint is stored.
	saveInterval = 2 * time.Second
	// topUpTime bounds the wait for more of a backlog, once there is some to index.
	topUpTime = 100 * time.Millisecond
)

// Follow indexes one shard's events until ctx ends.
func (ix *Indexer) Follow(ctx context.Context, feed *shard.Feed) {
	ix.feeds.Store(feed.Shard(), feed)
	defer ix.feeds.CompareAndDelete(feed.Shard(), feed)
	ix.Wake()
	for ctx.Err() == nil {
		ix.backOff(ctx, "follow a shard for the search index", ix.follow(ctx, feed))
	}
}

// follow runs until it fails. It moves the checkpoint only past what the sink has durably.
func (ix *Indexer) follow(ctx context.Context, feed *shard.Feed) error {
	at, err := feed.Checkpoint(ctx, checkpointName)
	for err == nil {
		if at, err = ix.followBriefly(ctx, feed, at); err == nil {
			err = feed.Save(ctx, checkpointName, at)
		}
	}
	return err
}

// followBriefly waits for events, indexes for saveInterval, and returns how far it got.
func (ix *Indexer) followBriefly(ctx context.Context, feed *shard.Feed, at shard.Position) (shard.Position, error) {
	reading, end := ctx, feed.End()
	for {
		ix.reached.Store(feed.Shard(), at)
		stretches, reached, err := readFeed(reading, feed, at)
		switch {
		case errors.Is(err, shard.ErrFeedTrimmed):
			defer ix.Wake()
			return end, Rebuild(ctx, ix.Registry)
		case err != nil && reading.Err() != nil:
			return at, ctx.Err()
		case err != nil:
			return at, err
		}
		if reading == ctx {
			var cancel context.CancelFunc
			reading, cancel = context.WithTimeout(ctx, saveInterval)
			defer cancel()
		}
		if err := ix.submit(ctx, stretches); err != nil || reading.Err() != nil {
			return reached, err
		}
		at = reached
	}
}

// readFeed waits for events, and joins the pages of a backlog until they make a batch.
func readFeed(ctx context.Context, feed *shard.Feed, at shard.Position) ([]*shard.Stretch, shard.Position, error) {
	end := feed.End()
	page, at, err := feed.Read(ctx, at)
	if err != nil {
		return nil, 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, topUpTime)
	defer cancel()
	var stretches []*shard.Stretch
	byChannel := map[store.ChannelID]*shard.Stretch{}
	for events := uint64(0); ; {
		for _, s := range page {
			if events += s.Through - s.After; byChannel[s.Channel] == nil {
				byChannel[s.Channel], stretches = &s, append(stretches, &s)
			}
			byChannel[s.Channel].Through = s.Through
		}
		if at >= end || events >= batchEvents {
			return stretches, at, nil
		}
		more, reached, err := feed.Read(ctx, at)
		if err != nil {
			return stretches, at, nil // the next read meets any real failure again
		}
		page, at = more, reached
	}
}

// submit returns nil once the sink has the events.
func (ix *Indexer) submit(ctx context.Context, stretches []*shard.Stretch) error {
	j := &job{stretches: stretches, abandoned: ctx.Done(), done: make(chan struct{})}
	select {
	case ix.jobs <- j:
	case <-ctx.Done():
	}
	select {
	case <-j.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
