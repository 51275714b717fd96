package region

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	compactCall = "region.compact"
	// compactPoll is how long a core holds a call open while it is still at work.
	compactPoll = 5 * time.Second
	// knownCompactions bounds those that a core remembers. One that it forgets is done again.
	knownCompactions = 64
)

type compactRequest struct{ Region, ID string }

type compactAnswer struct {
	Done bool
	// Shards are those that the core served when it began.
	Shards []int
}

// Compact has every core of the region rid its files of what has been destroyed so far, and
// returns when they have. It can rewrite much of an embedded server's store, so it is for the
// end of a job or a pass.
func (r *Region) Compact(ctx context.Context) error {
	if err := r.Flush(ctx); err != nil {
		return err
	}
	covered := make(map[int]bool)
	for round := 1; round <= askRounds && ctx.Err() == nil; round++ {
		if err := r.compactOnce(ctx, covered); err != nil || len(covered) == r.Shards {
			return err
		}
		retry.Sleep(ctx, retry.Backoff(askPause, longestPause, round), nil)
	}
	return channel.RegionsDown(r.Name)
}

func (r *Region) compactOnce(ctx context.Context, covered map[int]bool) error {
	body, err := protocol.Marshal(compactRequest{r.Name, rand.Text()})
	for working := true; working && err == nil; {
		working, err = false, ctx.Err()
		for _, from := range r.Peers.Everywhere(ctx, compactCall, body) {
			var got compactAnswer
			if from.Region != r.Name {
				continue
			}
			if from.Err != nil {
				return from.Err
			}
			if err := protocol.Unmarshal(from.Body, &got); err != nil {
				return err
			}
			working = working || !got.Done
			for _, number := range got.Shards {
				covered[number] = true
			}
		}
	}
	return err
}

// Compactor is a core's part in [Region.Compact].
type Compactor struct {
	// Steps compact what features keep beside the store. They are set before first use.
	Steps []func(context.Context) error

	region *Region
	shards *shard.Set
	wake   chan struct{} // capacity 1

	mu    sync.Mutex // guards the fields below
	known *simplelru.LRU[string, *compaction]
	// next has not begun, so it serves all who ask until it does.
	next *compaction
}

// compaction has its other fields set before done is closed.
type compaction struct {
	done   chan struct{}
	shards []int
	err    error
}

// NewCompactor registers the core's call. [Compactor.Run] must run beside it.
func NewCompactor(r *Region, shards *shard.Set) *Compactor {
	c := &Compactor{region: r, shards: shards, wake: make(chan struct{}, 1)}
	c.known, _ = simplelru.NewLRU[string, *compaction](knownCompactions, nil) // it fails only for a size below one
	r.Peers.Handle(compactCall, c.serve)
	return c
}

func (c *Compactor) serve(ctx context.Context, body []byte) ([]byte, error) {
	var request compactRequest
	if err := protocol.Unmarshal(body, &request); err != nil || request.Region != c.region.Name {
		return nil, err
	}
	asked := c.join(request.ID)
	select {
	case <-asked.done:
		if asked.err != nil {
			return nil, asked.err
		}
		return protocol.Marshal(compactAnswer{true, asked.shards})
	case <-time.After(compactPoll):
		return protocol.Marshal(compactAnswer{})
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Compactor) join(id string) *compaction {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.known.Get(id); ok {
		return known
	}
	if c.next == nil {
		c.next = &compaction{done: make(chan struct{})}
		c.wake <- struct{}{} // Run took the last before it cleared next
	}
	c.known.Add(id, c.next)
	return c.next
}

// Run compacts when asked, until ctx ends.
func (c *Compactor) Run(ctx context.Context) {
	for {
		select {
		case <-c.wake:
		case <-ctx.Done():
			return
		}
		c.mu.Lock()
		now := c.next
		c.next = nil
		c.mu.Unlock()
		now.shards = c.shards.Served()
		for _, step := range c.Steps {
			now.err = errors.Join(now.err, step(ctx))
		}
		if now.err = errors.Join(now.err, c.region.Store.Compact(ctx, now.shards)); now.err != nil && ctx.Err() == nil {
			c.region.Logger.Warn("cannot remove what was destroyed from the files", "error", now.err)
		}
		close(now.done)
	}
}
