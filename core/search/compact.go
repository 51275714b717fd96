package search

import (
	"context"
	"time"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const catchUpPoll, catchUpTime = 25 * time.Millisecond, time.Minute

// Compact waits until the sink has every deletion so far in the shards that are served
// here, and then has the engine rid its files of them, if it can.
func (ix *Indexer) Compact(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	for _, feed := range ix.feeds.Range {
		if ix.catchUp(waiting, feed.(*shard.Feed)) != nil || ix.repayShard(waiting, feed.(*shard.Feed).Shard(), false) != nil {
			return protocol.Errorf(protocol.CodeUnavailable, "the search index is behind, and may still hold what was destroyed")
		}
	}
	engine, can := ix.Engine.(index.Compacter)
	if !can {
		return nil
	}
	if err := ix.expire(ctx); err != nil {
		return err
	}
	return everyGeneration(ctx, ix.Engine, func(g index.Generation) error { return engine.Compact(ctx, g) })
}

func (ix *Indexer) catchUp(ctx context.Context, feed *shard.Feed) error {
	for end := feed.End(); ctx.Err() == nil; retry.Sleep(ctx, catchUpPoll, nil) {
		if reached, known := ix.reached.Load(feed.Shard()); known {
			if behind, err := feed.HasEvents(ctx, reached.(shard.Position), end); !behind && err == nil {
				return nil
			}
		}
		if followed, _ := ix.feeds.Load(feed.Shard()); followed != feed {
			return shard.ErrNotOwner
		}
	}
	return ctx.Err()
}
