package search

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/search/analysis"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// tendInterval is how soon a core notices that the index is lost, or that another
	// core has begun a rebuild. While it waits for others to finish one it looks sooner.
	tendInterval, tendIntervalInBuild = 5 * time.Second, 500 * time.Millisecond
	expireInterval                    = time.Minute
)

// Wake has [Indexer.Tend] look at the index now.
func (ix *Indexer) Wake() {
	wake.Poke(ix.wake)
}

// wakeAll is only a shortcut: a core that misses it looks soon anyway.
func (ix *Indexer) wakeAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tendIntervalInBuild)
	defer cancel()
	ix.Peers.Everywhere(ctx, wakeCall, nil)
}

// Tend sees that the region has a whole index, does this core's part of any rebuild,
// and removes what has expired.
func (ix *Indexer) Tend(ctx context.Context) {
	var swept time.Time
	for ctx.Err() == nil {
		wait, err := ix.tend(ctx)
		if _, first := ix.feeds.Load(0); err == nil && first && ix.Chat.Now().Sub(swept).Abs() > expireInterval {
			swept, err = ix.Chat.Now(), ix.expire(ctx)
		}
		if err != nil {
			ix.backOff(ctx, "keep the search index", err)
			continue
		}
		select {
		case <-time.After(wait):
		case <-ix.wake:
		case <-ctx.Done():
		}
	}
}

func (ix *Indexer) expire(ctx context.Context) error {
	return everyGeneration(ctx, ix.Engine, func(g index.Generation) error {
		return ix.Engine.Expire(ctx, g, protocol.TSOf(ix.Chat.Now()))
	})
}

// tend takes one step, and returns how long to wait before the next. Every core of the
// region does so, and each step is harmless to repeat.
func (ix *Indexer) tend(ctx context.Context) (time.Duration, error) {
	// In this order, a generation that was created and is not listed is truly gone.
	b, err := readBuild(ctx, ix.Registry)
	if err != nil {
		return 0, err
	}
	gaps, err := ix.hasGaps(ctx)
	if err != nil {
		return 0, err
	}
	ix.incomplete.Store(b.Generation == 0 || b.Repair && !b.Done || gaps)
	has, err := ix.Engine.Generations(ctx)
	if err != nil {
		return 0, err
	}
	switch newest := slices.Max(append(has.All, 0)); {
	case b.Generation == 0, b.Created && (b.Epoch != ix.Epoch || b.Analysis < analysis.Version):
		return 0, ix.replace(ctx, b, b.next(true))
	case b.Created && !slices.Contains(has.All, b.Generation):
		return 0, ix.replace(ctx, b, b.next(b.Done || has.Live == 0))
	case !b.Created && newest > b.Generation:
		higher := b
		higher.Generation = newest + 1
		return 0, ix.replace(ctx, b, higher)
	case !b.Created:
		return 0, ix.create(ctx, b, has)
	case !b.Done:
		return ix.fill(ctx, b)
	case has.Live != b.Generation:
		return tendIntervalInBuild, ix.Engine.Promote(ctx, b.Generation)
	}
	return tendInterval, nil
}

// replace changes the build, unless another core has.
func (ix *Indexer) replace(ctx context.Context, old, next build) error {
	return updateBuild(ctx, ix.Registry, func(b build) build {
		if b == old {
			return next
		}
		return b
	})
}

func (ix *Indexer) create(ctx context.Context, b build, has index.Generations) error {
	err := ix.Engine.Create(ctx, b.Generation)
	// With nothing else to answer from, part of history is better than none.
	if err == nil && has.Live == 0 {
		err = ix.Engine.Promote(ctx, b.Generation)
	}
	if err != nil {
		return err
	}
	created := b
	created.Created, created.Epoch, created.Analysis = true, ix.Epoch, analysis.Version
	defer ix.wakeAll(ctx)
	return ix.replace(ctx, b, created)
}

// fill works on a shard that is here and not done, or ends a build in which all are.
func (ix *Indexer) fill(ctx context.Context, b build) (time.Duration, error) {
	shards, err := readProgress(ctx, ix.Registry, b.Generation, ix.Shards)
	if err != nil {
		return 0, err
	}
	waiting := false
	for number, p := range shards {
		if feed, here := ix.feeds.Load(number); here && !p.Done {
			p.Generation = b.Generation
			return 0, unlessGone(ix.backfill(ctx, feed.(*shard.Feed), p))
		}
		waiting = waiting || !p.Done
	}
	if waiting {
		return tendIntervalInBuild, nil
	}
	if err := ix.Engine.Promote(ctx, b.Generation); err != nil {
		return 0, unlessGone(err)
	}
	ix.Logger.Debug("the search index is built", "generation", b.Generation)
	done := b
	done.Done = true
	return 0, ix.replace(ctx, b, done)
}

// start begins a rebuild, unless one is under way.
func (ix *Indexer) start(ctx context.Context) error {
	defer ix.Wake()
	return updateBuild(ctx, ix.Registry, func(b build) build {
		if b.Done || b.Generation == 0 {
			return b.next(b.Generation == 0)
		}
		return b
	})
}

// status describes the latest build, but for its region.
func (ix *Indexer) status(ctx context.Context) (*protocol.RegionIndex, error) {
	b, err := readBuild(ctx, ix.Registry)
	if err != nil {
		return nil, err
	}
	shards, err := readProgress(ctx, ix.Registry, b.Generation, ix.Shards)
	status := &protocol.RegionIndex{Rebuilding: !b.Done, StartedTS: protocol.TS(b.Generation), Shards: ix.Shards}
	for _, p := range shards {
		status.Channels, status.Messages = status.Channels+p.Channels, status.Messages+p.Messages
		if p.Done {
			status.ShardsDone++
		}
	}
	gaps, gapsErr := ix.hasGaps(ctx)
	if gaps && b.Done {
		status.Error = "some history is in cold files that have not yet been read; it is indexed as soon as they can be"
	}
	return status, cmp.Or(err, gapsErr)
}
