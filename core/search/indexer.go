package search

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
)

const (
	// batchInterval is the least time between batches that are not full. Each costs the
	// engine a write to disk, whatever its size.
	batchInterval = 150 * time.Millisecond
	// retryPause follows a failure, and warnInterval separates warnings of the same one.
	retryPause   = time.Second
	warnInterval = 5 * time.Minute
)

// IndexerConfig is what one core's indexing needs.
type IndexerConfig struct {
	Engine index.Engine
	// Sink takes new events. A rebuild writes to Engine itself.
	Sink  Sink
	Chat  *chat.Service
	Peers peers.Peers
	// Registry is the region's own, and Shards how many the region has.
	Registry store.Registry
	Shards   int
	Load     *overload.Gauge
	// Epoch changes when history is restored from a backup.
	Epoch  string
	Logger *slog.Logger
}

// Indexer keeps the index up with the shards that one core owns. [Indexer.Follow] and
// [Indexer.Repay] run for each of those, and [Indexer.Publish], [Indexer.Drop] and
// [Indexer.Tend] for as long as the core.
type Indexer struct {
	IndexerConfig
	jobs chan *job
	wake chan struct{} // capacity 1; Tend receives
	// feeds holds the *shard.Feed of each shard that is followed, by its number.
	feeds sync.Map
	// reached holds, likewise, the shard.Position through which the sink has it.
	reached sync.Map
	// incomplete says that the live generation lacks some of history.
	incomplete atomic.Bool
	// warned holds the time.Time at which each kind of trouble was last logged.
	warned sync.Map

	drops chan drop
	// dropped has how far each channel has left the index, or is bound to.
	dropped    *lru.Cache[store.ChannelID, uint64]
	dropFailed atomic.Pointer[time.Time]
	// owed has, for each shard, a channel of capacity 1 that says it has a new debt.
	owed []chan struct{}
}

// NewIndexer returns an indexer that is not yet running.
func NewIndexer(config IndexerConfig) *Indexer {
	ix := &Indexer{IndexerConfig: config, jobs: make(chan *job), wake: make(chan struct{}, 1), drops: make(chan drop)}
	ix.dropped, _ = lru.New[store.ChannelID, uint64](rememberedDrops) // it fails only for a size below one
	for range config.Shards {
		ix.owed = append(ix.owed, make(chan struct{}, 1))
	}
	return ix
}

// job is what one shard has for the index. A shard has one at a time, which holds no
// content, so a backlog costs no memory.
type job struct {
	stretches []*shard.Stretch
	// abandoned is closed if the shard is no longer served, and done once all is durable.
	abandoned <-chan struct{}
	done      chan struct{}
}

// Publish gathers every shard's jobs into batches for the sink.
func (ix *Indexer) Publish(ctx context.Context) {
	var jobs []*job
	for ctx.Err() == nil {
		if len(jobs) == 0 {
			select {
			case j := <-ix.jobs:
				jobs = append(jobs, j)
			case <-ctx.Done():
				return
			}
		}
		began := time.Now()
		room := awaitRoom(ctx, ix.Load) // meanwhile, shards that were released together bring their jobs
		jobs = gather(jobs, ix.jobs)
		more, err := ix.publishBatch(ctx, jobs, room)
		if err != nil {
			ix.backOff(ctx, "index new messages", err)
			// Whatever failed may not take every batch's room.
			jobs = append(jobs[1:], jobs[0])
		} else if !more {
			// Shards wait here, rather than with their next job, so that it is fresh.
			retry.Sleep(ctx, batchInterval-time.Since(began), nil)
		}
		jobs = slices.DeleteFunc(jobs, (*job).settle)
	}
}

// gather adds whatever is waiting to be sent.
func gather[T any](have []T, from <-chan T) []T {
	for {
		select {
		case one := <-from:
			have = append(have, one)
		default:
			return have
		}
	}
}

func (ix *Indexer) publishBatch(ctx context.Context, jobs []*job, room int) (more bool, err error) {
	var stretches []*shard.Stretch
	for _, j := range jobs {
		stretches = append(stretches, j.stretches...)
	}
	b, readErr := readBatch(ctx, ix.Chat, stretches, room)
	if len(b.changes) > 0 {
		if err := ix.Sink.Publish(ctx, b.changes); err != nil {
			return true, err
		}
	}
	if err := ix.oweReads(ctx, b.unread, true); err != nil {
		return true, err
	}
	b.advance()
	more = len(b.changes) == room || slices.ContainsFunc(stretches, func(s *shard.Stretch) bool { return !finished(s) })
	return more, readErr
}

// settle reports whether the job has ended.
func (j *job) settle() bool {
	if j.stretches = slices.DeleteFunc(j.stretches, finished); len(j.stretches) == 0 {
		close(j.done)
		return true
	}
	select {
	case <-j.abandoned:
		return true
	default:
		return false
	}
}

// backOff reports a failure, and waits before the next try.
func (ix *Indexer) backOff(ctx context.Context, what string, err error) {
	if ctx.Err() == nil && !errors.Is(err, shard.ErrNotOwner) {
		ix.warn(what, err)
	}
	retry.Sleep(ctx, retryPause, nil)
}

func (ix *Indexer) warn(what string, err error) {
	last, _ := ix.warned.Load(what)
	if at, _ := last.(time.Time); time.Since(at) > warnInterval {
		ix.warned.Store(what, time.Now())
		ix.Logger.Warn("cannot "+what+"; chat is unaffected", "error", err)
	}
}
