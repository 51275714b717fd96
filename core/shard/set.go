package shard

import (
	"context"
	"errors"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/core/store"
)

// Set is all of a region's shards. It routes each channel to its own.
type Set struct {
	store  store.Store
	shards []*shard
	stop   chan struct{}
	tasks  sync.WaitGroup
}

// Open recovers count shards from their journals and starts them. The count must
// never change for a store, since it decides which journal a channel is in.
func Open(ctx context.Context, config Config, count int) (*Set, error) {
	set := &Set{store: config.Store, stop: make(chan struct{})}
	for number := range count {
		s, err := start(ctx, config, number, set.stop, &set.tasks)
		if err != nil {
			return nil, errors.Join(err, set.Close(context.WithoutCancel(ctx)))
		}
		set.shards = append(set.shards, s)
	}
	set.tasks.Go(func() { forgetOldKeys(context.WithoutCancel(ctx), config, set.stop) })
	return set, nil
}

// Close refuses what is waiting, finishes the commits in flight and projects them.
// It gives up when ctx ends, which on a failed disk is the only way out; the store
// is then still in use.
func (set *Set) Close(ctx context.Context) error {
	close(set.stop)
	done := make(chan struct{})
	go func() {
		set.tasks.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return errors.Join(errors.New("writes to storage did not finish"), set.store.Writable())
	}
}

// numberOf returns a channel's shard among count. The hash is part of the stored format.
func numberOf(id store.ChannelID, count int) int {
	var hash xxhash.Digest
	hash.Reset()
	for _, part := range [...]string{id.Workspace, "\x00", id.ID} {
		_, _ = hash.WriteString(part) // it cannot fail
	}
	return int(hash.Sum64() % uint64(count))
}

func (set *Set) owner(id store.ChannelID) *shard { return set.shards[numberOf(id, len(set.shards))] }

// Submit queues a request without blocking. Requests for one channel are decided in
// the order submitted. After an error the Replier is not called.
func (set *Set) Submit(r *Request) error {
	r.digestKeys()
	return set.owner(r.Channel).inbox.submit(r)
}

// Waiter is a [Replier] that a goroutine can wait on.
type Waiter chan reply

// NewWaiter returns a Waiter for one request.
func NewWaiter() Waiter { return make(Waiter, 1) }

// Reply implements [Replier].
func (w Waiter) Reply(_ *fanout.Batch, result channel.Result, err error) {
	w <- reply{result: result, err: err}
}

// Wait returns the outcome. If ctx ends first, the command may still take effect.
func (w Waiter) Wait(ctx context.Context) (channel.Result, error) {
	select {
	case outcome := <-w:
		return outcome.result, outcome.err
	case <-ctx.Done():
		return channel.Result{}, ctx.Err()
	}
}
