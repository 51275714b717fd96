// Package shard puts each channel's commands in one order and makes them durable.
//
// One goroutine owns a shard's channels. It decides all that is waiting, commits
// the outcome as one journal row, and only then replies and fans out. One commit is
// in flight at a time, and the next batch gathers meanwhile. That goroutine never
// waits for storage: commits, projections, loads and key lookups run beside it and
// report back through its inbox.
//
// Invariant: nothing that a command did, or saw, is told to anyone before the
// batch that decided it is committed. A batch that changes nothing checks the
// journal's fence instead, so an owner that has been replaced tells nothing at all.
package shard

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/fanout"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
)

// A shard measures waiting in ticks, which no step of the wall clock disturbs.
const (
	tickInterval = time.Second
	// patienceTicks is how long a request waits for storage before it is refused.
	patienceTicks = 5
	// idleTicks is how long an unused channel stays in memory, and visitTicks one that
	// only an import or the mover has used: they pass through a whole workspace.
	idleTicks, visitTicks = 300, 2
	// maxFetches bounds a shard's loads and key lookups in flight.
	maxFetches = 16
)

// Config is what every shard of a core shares.
type Config struct {
	Store store.Store
	// Archive reads the region's cold files. With none, cold history cannot be read.
	Archive   store.Archive
	Region    string
	Directory *directory.Directory
	Load      *overload.Gauge
	// Now is the wall clock. It may step either way.
	Now    func() time.Time
	Logger *slog.Logger
	// Telemetry may be nil.
	Telemetry *telemetry.Node
	// ProjectDelay is the longest that commits gather, so that a busy channel's rows are written
	// once for many events. Reads do not wait for it: they take the tail from memory.
	ProjectDelay time.Duration
	// Gather is the longest pause after a commit that many requests shared, for a store
	// whose commits cost much more than their contents. Their senders' next requests
	// then share one too.
	Gather time.Duration
	// OnUnannounced is called when a shard stops with events that may be committed
	// but were not fanned out. It may be nil if devices cannot outlive the shard.
	OnUnannounced func()
	// Followers each run for as long as a shard is served here, and must return promptly
	// when their context ends. They are set before any shard is acquired.
	Followers []func(context.Context, *Feed)
}

// Tiers returns where the region's history is read from.
func (c *Config) Tiers() store.Tiers {
	if c.Archive == nil {
		return store.Tiers{History: c.Store, Archive: noArchive{}}
	}
	return store.Tiers{History: c.Store, Archive: c.Archive}
}

type shard struct {
	// Fixed.
	Config
	number        int
	writer        uint64
	inbox         *inbox
	projector     *projector
	meter         *meter
	metrics       commitMetrics
	toCommit      chan *batch // capacity 1
	committed     chan error  // capacity 1
	fetches       chan struct{}
	stop          chan struct{}
	askToStop     func()          // closes stop, once
	ctx           context.Context // ends when the loop does
	stopFollowers context.CancelFunc
	due           dueChannels
	// settled has each workspace's *tenant as it was last committed. Only the loop stores.
	settled sync.Map
	loaded  atomic.Int64   // the number of channels, at the last tick
	tasks   sync.WaitGroup // every goroutine of the shard but the loop
	ended   chan struct{}  // closed after them all

	// Owned by the loop.
	channels  map[store.ChannelID]*resident
	tenants   map[string]*tenant     // as they have been decided
	runnable  []*resident            // channels with requests that can be decided, oldest first
	blocked   map[*resident]struct{} // channels waiting for a load, a lookup or a projection
	peeks     []*peek
	inFlight  *batch
	gathering <-chan time.Time // set while the next batch is held back; never with one in flight
	position  uint64           // the last commit
	time      int64            // only rises
	ticks     int
	held      int // indexed changes that are decided and not yet announced
	// halted refuses everything, for good, once the shard stops or loses its journal.
	// The loop then ends when it has nothing left to announce, or at lastTick.
	halted   bool
	lastTick int
	// unknown is set if a commit ended without an answer.
	unknown bool
	out     fanout.Batch
}

// takeOver brings the store up to the end of a shard's journal, claims the next
// position, and returns the shard, ready to start.
func takeOver(ctx context.Context, config Config, number int) (*shard, error) {
	config.Logger = config.Logger.With("shard", number)
	end, err := replay(ctx, config.Store, number)
	if err != nil {
		return nil, err
	}
	s := &shard{
		Config:    config,
		number:    number,
		writer:    rand.Uint64(),
		inbox:     newInbox(config.Load),
		meter:     newMeter(),
		metrics:   newCommitMetrics(config.Telemetry),
		toCommit:  make(chan *batch, 1),
		committed: make(chan error, 1),
		fetches:   make(chan struct{}, maxFetches),
		stop:      make(chan struct{}),
		ended:     make(chan struct{}),
		channels:  make(map[store.ChannelID]*resident),
		blocked:   make(map[*resident]struct{}),
		due:       dueChannels{times: make(map[store.ChannelID]due)},
		position:  end.Position,
		time:      end.Time,
	}
	claim := s.newBatch()
	record, err := claim.commit.MarshalVT()
	if err == nil {
		err = config.Store.Takeover(ctx, number, claim.position, record)
	}
	if err != nil {
		return nil, fmt.Errorf("take over shard %d: %w", number, err)
	}
	if err := s.loadTenants(ctx); err != nil {
		return nil, fmt.Errorf("read the workspaces of shard %d: %w", number, err)
	}
	s.position, s.askToStop = claim.position, sync.OnceFunc(func() { close(s.stop) })
	s.projector = newProjector(config, number, end.Time, func(p *store.Projection) {
		s.inbox.complete(func() { s.projected(p) })
	})
	s.projector.add(claim, false)
	s.metrics.takeovers.Add(1)
	return s, nil
}

func (s *shard) start(ctx context.Context) {
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithCancel(context.WithoutCancel(ctx))
	s.tasks.Go(func() { s.projector.run(s.ctx) })
	s.tasks.Go(s.commitBatches)
	ctx, s.stopFollowers = context.WithCancel(s.ctx)
	for _, follow := range s.Followers {
		s.tasks.Go(func() { follow(ctx, &Feed{shard: s}) })
	}
	go func() {
		defer close(s.ended)
		s.run()
		close(s.toCommit)
		cancel()
		s.tasks.Wait()
	}()
}

func (s *shard) run() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	stop := s.stop
	for !s.halted || s.inFlight != nil || (s.held > 0 && s.ticks < s.lastTick) {
		select {
		case <-s.inbox.wake:
		case err := <-s.committed:
			s.finish(err)
		case <-s.gathering:
			s.gathering = nil
		case <-ticker.C:
			s.tick()
		case <-stop:
			stop = nil
			s.halt()
		}
		s.step()
		s.out.Flush()
	}
	s.refuseHeld(ErrNotOwner, s.ticks)
	s.out.Flush()
	if (s.unknown || s.held > 0) && s.OnUnannounced != nil {
		s.OnUnannounced()
	}
}

// step does all that can be done without waiting.
func (s *shard) step() {
	s.inbox.drain(s.enqueue, func(p *peek) { s.peeks = append(s.peeks, p) })
	switch {
	case s.halted:
		s.peeks = refusePeeks(s.peeks, ErrNotOwner)
		s.refuseWaiting(ErrNotOwner, s.ticks)
	case s.gathering != nil:
	case s.inFlight == nil:
		s.startBatch()
	case s.inFlight.overdue != nil:
		s.peeks = s.answerPeeks(s.peeks, false)
		s.refuseWaiting(s.inFlight.overdue, s.ticks)
		s.refuseHeld(s.inFlight.overdue, s.ticks)
	}
}

func (s *shard) halt() {
	if !s.halted {
		s.halted, s.lastTick = true, s.ticks+patienceTicks
		s.inbox.close()
		s.stopFollowers()
	}
}

func (s *shard) tick() {
	s.ticks++
	s.loaded.Store(int64(len(s.channels)))
	slow := protocol.Errorf(protocol.CodeUnavailable, "storage did not answer in time")
	if b := s.inFlight; b != nil && b.overdue == nil {
		if err := s.Store.Writable(); err != nil {
			s.giveUp(b, Refusal(err))
		} else if s.ticks-b.tick > patienceTicks {
			s.Logger.Error("a commit is overdue; refusing writes until it ends")
			s.giveUp(b, slow)
		}
	}
	s.refuseHeld(slow, s.ticks-patienceTicks-1)
	s.refuseWaiting(slow, s.ticks-patienceTicks-1)
	if s.ticks%visitTicks == 0 {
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
