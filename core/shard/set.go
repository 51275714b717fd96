package shard

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Set is those of a region's shards that one core serves.
type Set struct {
	Config
	shards []atomic.Pointer[shard]
}

// NewSet returns a set that serves none of count shards yet. The count must never
// change for a store, since it decides which journal a channel is in.
func NewSet(config Config, count int) *Set {
	return &Set{Config: config, shards: make([]atomic.Pointer[shard], count)}
}

// Count returns how many shards the region has.
func (set *Set) Count() int { return len(set.shards) }

// Acquire takes a shard over from whoever had it, and serves it. The channel closes
// when it has stopped, by Release or because another core took it. Calls about one
// shard must not overlap, and its last tenure here must have ended.
func (set *Set) Acquire(ctx context.Context, number int) (ended <-chan struct{}, err error) {
	s, err := takeOver(ctx, set.Config, number)
	if err != nil {
		return nil, err
	}
	set.shards[number].Store(s)
	s.start(ctx)
	return s.ended, nil
}

// Release starts to stop a shard: it refuses what is waiting, and finishes, announces
// and projects what it has decided.
func (set *Set) Release(number int) {
	if s := set.shards[number].Load(); s != nil {
		s.askToStop()
	}
}

// Close releases every shard and waits for them. It gives up when ctx ends, which
// on a failed disk is the only way out; the store is then still in use.
func (set *Set) Close(ctx context.Context) error {
	for number := range set.shards {
		set.Release(number)
	}
	for number := range set.shards {
		if s := set.shards[number].Load(); s != nil {
			select {
			case <-s.ended:
			case <-ctx.Done():
				return errors.Join(errors.New("writes to storage did not finish"), set.Store.Writable())
			}
		}
	}
	return nil
}

// Serves reports whether a shard is taking requests here.
func (set *Set) Serves(number int) bool {
	s := set.shards[number].Load()
	return s != nil && s.inbox.isOpen()
}

// Served returns the numbers of the shards that are taking requests here.
func (set *Set) Served() (numbers []int) {
	for number := range set.shards {
		if set.Serves(number) {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// Status describes the shards that are served here, but for their region and owner.
func (set *Set) Status() (served []protocol.ShardStatus) {
	for number := range set.shards {
		if set.Serves(number) {
			s := set.shards[number].Load()
			status, totals := s.projector.status(), s.meter.totals.Load()
			status.Messages, status.AckWaitUS = totals.messages, totals.microseconds
			served = append(served, status)
		}
	}
	return served
}

func (set *Set) shardOf(id store.ChannelID) (*shard, error) {
	if s := set.shards[id.Shard(len(set.shards))].Load(); s != nil {
		return s, nil
	}
	return nil, ErrNotOwner
}

// Submit queues some requests for one channel, all or none, without blocking. They
// are decided in the order submitted. After an error no Replier is called.
func (set *Set) Submit(requests ...*Request) error {
	s, err := set.shardOf(requests[0].Channel)
	if err != nil {
		return err
	}
	return s.inbox.submit(requests)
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
