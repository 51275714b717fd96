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
	"github.com/dunlin-im/dunlin/internal/wake"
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
	// projected is the time of the last commit that has left the backlog.
	projected int64
	// added, if not nil, is closed by the next add.
	added chan struct{}

	// feedHour is that of the last page of the feed written. It is run's own.
	feedHour uint64
}

type committed struct {
	position uint64
	commit   *store.Commit
	bytes    int
	at       time.Time
}

func newProjector(config Config, shard int, projected int64, onProjected func(*store.Projection)) *projector {
	return &projector{Config: config, shard: shard, projected: projected, onProjected: onProjected, work: make(chan struct{}, 1), hurry: make(chan struct{}, 1)}
}

func (p *projector) farBehind() bool { return p.bytes.Load() >= maxBacklogBytes }

func (p *projector) reached(at Position) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Position(p.projected) >= at
}

func (p *projector) add(b *batch, urgent bool) {
	p.mu.Lock()
	p.backlog = append(p.backlog, committed{b.position, b.commit, b.bytes, time.Now()})
	if p.last = b.position; p.added != nil {
		close(p.added)
		p.added = nil
	}
	p.mu.Unlock()
	if p.bytes.Add(int64(b.bytes)) >= projectBytes || urgent {
		wake.Poke(p.hurry)
	}
	wake.Poke(p.work)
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
	bytes := 0
	for _, c := range commits {
		bytes += c.bytes
	}
	projection := merge(p.shard, commits)
	err := persist(p.Logger, ctx.Done(), "projection", func() error {
		return project(context.WithoutCancel(ctx), p.Store, p.shard, projection, &p.feedHour)
	})
	if err != nil {
		return false
	}
	p.mu.Lock()
	p.backlog, p.projected = slices.Clone(p.backlog[len(commits):]), projection.Checkpoint.Time
	p.mu.Unlock()
	p.bytes.Add(-int64(bytes))
	p.onProjected(projection)
	return true
}

// merge returns the projection of consecutive commits, with the shard's own indexes.
func merge(shard int, commits []committed) *store.Projection {
	p := new(store.Projection)
	for _, c := range commits {
		p.Add(c.position, c.commit)
	}
	for id, rows := range p.Channels {
		if len(rows.Events) > 0 && rows.Events[0].Seq == 1 {
			p.Put(store.ShardChannels(shard).Row(id.Name()).Holding(store.Present()))
		}
		if row := dueRow(shard, id, rows.Marks); row != nil {
			p.Put(row)
		}
	}
	if page := pageOf(commits); len(page.Channels) > 0 {
		p.Put(pageRow(shard, p.Checkpoint.Time).Holding(store.Encode(page)))
	}
	return p
}

// project stores p. feedHour is the last hour known to be in the index of the feed.
func project(ctx context.Context, to store.Store, shard int, p *store.Projection, feedHour *uint64) error {
	hour := *feedHour
	if p.Rows[pageRow(shard, p.Checkpoint.Time)] != nil && hourOf(p.Checkpoint.Time) != hour {
		hour = hourOf(p.Checkpoint.Time)
		if err := openHour(ctx, to, shard, hour, p); err != nil {
			return err
		}
	}
	if err := to.Project(ctx, shard, p); err != nil {
		return err
	}
	*feedHour = hour
	return to.Trim(ctx, shard, p.Checkpoint.Position+1)
}

// replay projects what the journal holds past the checkpoint, and returns its end.
func replay(ctx context.Context, from store.Store, shard int) (*store.Checkpoint, error) {
	var feedHour uint64
	end, err := from.Checkpoint(ctx, shard)
	for err == nil {
		var records [][]byte
		if records, err = from.Read(ctx, shard, end.Position+1, replayPage); err != nil {
			break
		}
		if len(records) == 0 {
			return end, nil
		}
		var commits []committed
		if commits, err = decodeCommits(end.Position+1, records); err == nil {
			projection := merge(shard, commits)
			end, err = projection.Checkpoint, project(ctx, from, shard, projection, &feedHour)
		}
	}
	return nil, fmt.Errorf("replay shard %d: %w", shard, err)
}

func decodeCommits(first uint64, records [][]byte) (commits []committed, _ error) {
	for i, record := range records {
		position, commit := first+uint64(i), new(store.Commit)
		if err := commit.UnmarshalVT(record); err != nil {
			return nil, fmt.Errorf("decode commit %d: %w", position, err)
		}
		if commit.Version > store.FormatVersion {
			return nil, fmt.Errorf("commit %d has version %d: %w", position, commit.Version, store.ErrNewerFormat)
		}
		commits = append(commits, committed{position: position, commit: commit})
	}
	return commits, nil
}
