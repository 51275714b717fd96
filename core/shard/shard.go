// Package shard puts each channel's commands in one order and makes them durable.
//
// One goroutine owns a shard's channels. It decides all that is waiting, commits
// the outcome as one journal row, and only then replies and fans out. One commit is
// in flight at a time, and the next batch gathers meanwhile. That goroutine never
// waits for storage: commits, projections, loads and key lookups run beside it and
// report back through its inbox.
//
// Invariant: nothing that a command did, or saw, is told to anyone before the
// batch that decided it is committed.
package shard

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// A shard measures waiting in ticks, which no step of the wall clock disturbs.
const (
	tickInterval = time.Second
	// patienceTicks is how long a request waits for storage before it is refused.
	patienceTicks = 5
	// idleTicks is how long an unused channel stays in memory.
	idleTicks = 300
	// maxFetches bounds a shard's loads and key lookups in flight.
	maxFetches = 16
)

// Config is what every shard of a core shares.
type Config struct {
	Store     store.Store
	Directory *directory.Directory
	// Now is the wall clock. It may step either way.
	Now    func() time.Time
	Logger *slog.Logger
}

type shard struct {
	// Fixed.
	Config
	number    int
	writer    uint64
	inbox     *inbox
	projector *projector
	toCommit  chan *batch // capacity 1
	committed chan error  // capacity 1
	fetches   chan struct{}
	// ctx ends when the loop does; tasks counts every goroutine of the shard.
	ctx   context.Context
	tasks *sync.WaitGroup

	// Owned by the loop.
	channels map[store.ChannelID]*resident
	runnable []*resident            // channels with requests that can be decided, oldest first
	blocked  map[*resident]struct{} // channels waiting for a load, a lookup or a projection
	peeks    []*peek
	inFlight *batch
	position uint64 // the last commit
	time     int64  // only rises
	ticks    int
	// halted refuses everything, for good, once the shard stops or loses its journal.
	halted error
	out    fanout.Batch
}

// start brings the store up to the end of the shard's journal, and then serves
// until stop is closed.
func start(ctx context.Context, config Config, number int, stop <-chan struct{}, tasks *sync.WaitGroup) (*shard, error) {
	config.Logger = config.Logger.With("shard", number)
	end, err := replay(ctx, config.Store, number)
	if err != nil {
		return nil, err
	}
	s := &shard{
		Config:    config,
		number:    number,
		writer:    rand.Uint64(),
		inbox:     newInbox(),
		toCommit:  make(chan *batch, 1),
		committed: make(chan error, 1),
		fetches:   make(chan struct{}, maxFetches),
		tasks:     tasks,
		channels:  make(map[store.ChannelID]*resident),
		blocked:   make(map[*resident]struct{}),
		position:  end.Position,
		time:      end.Time,
	}
	s.projector = newProjector(config, number, func(p *store.Projection) {
		s.inbox.complete(func() { s.projected(p) })
	})
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithCancel(context.WithoutCancel(ctx))
	tasks.Go(func() { s.projector.run(s.ctx) })
	tasks.Go(func() { s.commitBatches(stop) })
	tasks.Go(func() {
		defer cancel()
		defer close(s.toCommit)
		s.run(stop)
	})
	return s, nil
}

func (s *shard) run(stop <-chan struct{}) {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for s.halted == nil || s.inFlight != nil {
		select {
		case <-s.inbox.wake:
		case err := <-s.committed:
			s.finish(err)
		case <-ticker.C:
			s.tick()
		case <-stop:
			stop = nil
			s.halt(protocol.Errorf(protocol.CodeShuttingDown, "the server is stopping"))
		}
		s.step()
		s.out.Flush()
	}
}

// step does all that can be done without waiting.
func (s *shard) step() {
	s.inbox.drain(s.enqueue, func(p *peek) { s.peeks = append(s.peeks, p) })
	if s.inFlight == nil && s.halted == nil {
		s.answerPeeks()
		s.startBatch()
		return
	}
	if err := s.stalled(); err != nil {
		s.answerPeeks()
		s.refuseWaiting(err, s.ticks)
	}
}

// stalled returns why requests should not wait for the commit in flight, if so.
func (s *shard) stalled() error {
	if s.halted != nil {
		return s.halted
	}
	return s.inFlight.overdue
}

func (s *shard) halt(reason error) {
	if s.halted == nil {
		s.halted = reason
		s.inbox.close(reason)
	}
}

func (s *shard) tick() {
	s.ticks++
	slow := protocol.Errorf(protocol.CodeUnavailable, "storage did not answer in time")
	if b := s.inFlight; b != nil && b.overdue == nil {
		if err := s.Store.Writable(); err != nil {
			s.giveUp(b, Refusal(err))
		} else if s.ticks-b.tick > patienceTicks {
			s.Logger.Error("a commit is overdue; refusing writes until it ends")
			s.giveUp(b, slow)
		}
	}
	s.refuseWaiting(slow, s.ticks-patienceTicks-1)
	if s.ticks%(idleTicks/10) == 0 {
		for _, ch := range s.channels {
			if s.ticks-ch.usedTick >= idleTicks {
				s.evict(ch)
			}
		}
	}
}

// now advances the shard's time, which dates commits and files idempotency keys.
func (s *shard) now() int64 {
	s.time = max(s.time+1, s.Now().UnixMicro())
	return s.time
}

// Refusal returns what a client is told of a store's error.
func Refusal(err error) *protocol.Error {
	if errors.Is(err, store.ErrFull) {
		return protocol.Errorf(protocol.CodeStorageFull, "the server's disk is full")
	}
	return protocol.Errorf(protocol.CodeUnavailable, "the server's storage is failing")
}
