package shard

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// projectBytes of commits are projected without waiting out the delay.
	projectBytes = 2 << 20
	// maxBacklogBytes of unprojected commits make the shard stop deciding.
	maxBacklogBytes = 8 << 20
	// replayPage is how many journal rows a start-up reads and projects at a time.
	replayPage = 256
)

// projector turns one shard's commits into the store's rows, and then trims the journal.
// Overflow: add never refuses; the shard stops deciding while farBehind.
type projector struct {
	Config
	shard int
	// onProjected is called, in order, once a projection can be read.
	onProjected func(*store.Projection)
	work, hurry chan struct{} // capacity 1
	bytes       atomic.Int64  // added and not yet projected

	mu      sync.Mutex  // guards the fields below
	backlog []committed // stays until it is projected
	last    uint64      // the position last added
}

type committed struct {
	position uint64
	commit   *store.Commit
	bytes    int
	at       time.Time
}

func newProjector(config Config, shard int, onProjected func(*store.Projection)) *projector {
	return &projector{Config: config, shard: shard, onProjected: onProjected, work: make(chan struct{}, 1), hurry: make(chan struct{}, 1)}
}

func (p *projector) farBehind() bool { return p.bytes.Load() >= maxBacklogBytes }

func (p *projector) add(b *batch, urgent bool) {
	p.mu.Lock()
	p.backlog = append(p.backlog, committed{b.position, b.commit, b.bytes, time.Now()})
	p.last = b.position
	p.mu.Unlock()
	if p.bytes.Add(int64(b.bytes)) >= projectBytes || urgent {
		signal(p.hurry)
	}
	signal(p.work)
}

func (p *projector) status() protocol.ShardStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := protocol.ShardStatus{Shard: p.shard, Position: p.last, LagCommits: uint64(len(p.backlog))}
	if len(p.backlog) > 0 {
		status.LagMS = time.Since(p.backlog[0].at).Milliseconds()
	}
	return status
}

// run projects until ctx ends, and then once more.
func (p *projector) run(ctx context.Context) {
	for last := false; !last; {
		select {
		case <-p.work:
		case <-ctx.Done():
		}
		// Shards that projected in step would hold up each other's commits all at once.
		select {
		case <-time.After(p.ProjectDelay/2 + rand.N(p.ProjectDelay/2+1)):
		case <-p.hurry:
		case <-ctx.Done():
			last = true
		}
		if !p.project(ctx) {
			return // the journal still has it all
		}
	}
}

func (p *projector) project(ctx context.Context) (ok bool) {
	p.mu.Lock()
	commits := p.backlog
	p.mu.Unlock()
	if len(commits) == 0 {
		return true
	}
	projection, bytes := new(store.Projection), 0
	for _, c := range commits {
		projection.Add(c.position, c.commit)
		bytes += c.bytes
	}
	err := persist(p.Logger, ctx.Done(), "projection", func() error {
		return project(context.WithoutCancel(ctx), p.Store, p.shard, projection)
	})
	if err != nil {
		return false
	}
	p.mu.Lock()
	p.backlog = slices.Clone(p.backlog[len(commits):])
	p.mu.Unlock()
	p.bytes.Add(-int64(bytes))
	p.onProjected(projection)
	return true
}

func project(ctx context.Context, to store.Store, shard int, p *store.Projection) error {
	if err := to.Project(ctx, shard, p); err != nil {
		return err
	}
	return to.Trim(ctx, shard, p.Checkpoint.Position+1)
}

// replay projects what the journal holds past the checkpoint, and returns its end.
func replay(ctx context.Context, from store.Store, shard int) (*store.Checkpoint, error) {
	end, err := from.Checkpoint(ctx, shard)
	for err == nil {
		var records [][]byte
		if records, err = from.Read(ctx, shard, end.Position+1, replayPage); err != nil {
			break
		}
		if len(records) == 0 {
			return end, nil
		}
		var projection *store.Projection
		if projection, err = merge(end.Position+1, records); err == nil {
			end, err = projection.Checkpoint, project(ctx, from, shard, projection)
		}
	}
	return nil, fmt.Errorf("replay shard %d: %w", shard, err)
}

func merge(first uint64, records [][]byte) (*store.Projection, error) {
	projection := new(store.Projection)
	for i, record := range records {
		position, commit := first+uint64(i), new(store.Commit)
		if err := commit.UnmarshalVT(record); err != nil {
			return nil, fmt.Errorf("decode commit %d: %w", position, err)
		}
		if commit.Version > store.FormatVersion {
			return nil, fmt.Errorf("commit %d has version %d: %w", position, commit.Version, store.ErrNewerFormat)
		}
		projection.Add(position, commit)
	}
	return projection, nil
}
