package audit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	appendCall = "audit.append"
	// writeTimeout bounds an append, and a commit.
	writeTimeout = 10 * time.Second
	// maxWaiting bounds one workspace's entries that wait for a commit.
	maxWaiting = 8192
	// batchBytes ends a batch.
	batchBytes = 128 << 10
	// hintEntries is about the most that one who starts from the hint must read.
	hintEntries = 64
	// remembered bounds each cache of workspaces or users.
	remembered = 4096
)

// Config configures [New].
type Config struct {
	Peers      peers.Routed
	Workspaces *workspace.Workspaces
	Now        func() time.Time
	// Go runs a task beside the caller. The core waits for it before it stops.
	Go     func(task func(context.Context))
	Logger *slog.Logger
}

// Log is every workspace's audit log. Entries go to one core of the workspace's home,
// which commits all that are waiting as one batch. That only saves races: see the package.
// Overflow: an entry past maxWaiting is refused, and its act with it.
type Log struct {
	Config
	tips     *lru.Cache[string, tip]
	refusals *allowance

	mu      sync.Mutex
	waiting map[string][]*pending // has an entry while a workspace is being committed
}

// pending is an entry that waits for its commit.
type pending struct {
	Workspace string
	Entry     protocol.AuditEntry

	bytes     int
	abandoned <-chan struct{}
	done      chan error // capacity 1
}

// New registers the call that it serves for other cores.
func New(config Config) *Log {
	l := &Log{Config: config, refusals: newAllowance(), waiting: make(map[string][]*pending)}
	l.tips, _ = lru.New[string, tip](remembered) // it fails only for a size below one
	config.Peers.Handle(appendCall, l.serveAppend)
	return l
}

func (l *Log) chainOf(ctx context.Context, id string) (chain, error) {
	w, err := l.Workspaces.Get(ctx, id)
	if err != nil {
		return chain{}, err
	}
	return chain{peers: l.Peers, workspace: id, origin: l.Workspaces.Home, home: w.Record().Placement.Home}, nil
}

// append returns an entry's seq once it is durable. After an error it may be in the log,
// and after a failover it may be there twice.
func (l *Log) append(ctx context.Context, id string, entry protocol.AuditEntry) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	c, err := l.chainOf(ctx, id)
	if err != nil {
		return 0, err
	}
	body, err := protocol.Marshal(&pending{Workspace: id, Entry: entry})
	if err == nil {
		body, err = l.Peers.AtOwner(ctx, c.home, id, appendCall, body)
	}
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(string(body), 10, 64)
}

func (l *Log) serveAppend(ctx context.Context, body []byte) ([]byte, error) {
	p := &pending{bytes: len(body), abandoned: ctx.Done(), done: make(chan error, 1)}
	if err := protocol.Unmarshal(body, p); err != nil {
		return nil, err
	}
	if err := l.enqueue(p); err != nil {
		return nil, err
	}
	select {
	case err := <-p.done:
		return strconv.AppendUint(nil, p.Entry.Seq, 10), err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *Log) enqueue(p *pending) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting, committing := l.waiting[p.Workspace]
	if len(waiting) >= maxWaiting {
		return overload.Refusal()
	}
	if l.waiting[p.Workspace] = append(waiting, p); !committing {
		l.Go(func(ctx context.Context) { l.drain(context.WithoutCancel(ctx), p.Workspace) })
	}
	return nil
}

// take returns the next entries that somebody still waits for. If there are none, the
// workspace is no longer being committed.
func (l *Log) take(id string) (taken []*pending) {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting := l.waiting[id]
	for size := 0; len(waiting) > 0 && len(taken) < windowEntries && size < batchBytes; waiting = waiting[1:] {
		select {
		case <-waiting[0].abandoned:
		default:
			taken, size = append(taken, waiting[0]), size+waiting[0].bytes
		}
	}
	if l.waiting[id] = waiting; len(taken) == 0 {
		delete(l.waiting, id)
	}
	return taken
}

func (l *Log) drain(ctx context.Context, id string) {
	for taken := l.take(id); len(taken) > 0; taken = l.take(id) {
		left, err := l.commit(ctx, id, taken)
		for _, p := range left {
			p.done <- err
		}
	}
}

// commit appends entries and tells those who wait, or returns the ones that it could not.
func (l *Log) commit(ctx context.Context, id string, left []*pending) ([]*pending, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	c, err := l.chainOf(ctx, id)
	t, known := l.tips.Get(id)
	if !known && err == nil {
		t, err = c.latest(ctx)
	}
	for len(left) > 0 && err == nil {
		some := left[:min(len(left), int(windowEntries-t.Seq%windowEntries))]
		var won bool
		if t, won, err = l.propose(ctx, c, t, some); err == nil {
			l.tips.Add(id, t)
		}
		if won {
			for _, p := range some {
				p.done <- nil
			}
			left = left[len(some):]
		}
	}
	return left, err
}

// propose tries to store entries as the batch after t, and returns a later tip either way.
func (l *Log) propose(ctx context.Context, c chain, t tip, entries []*pending) (_ tip, won bool, _ error) {
	b, region := &batch{Version: protocol.AuditVersion, Nonce: rand.Text()}, t.regionOf(t.Seq+1)
	if region != c.home {
		b.MovesTo = c.home
	}
	last, now := protocol.AuditEntry{Seq: t.Seq, TS: t.TS, Hash: t.Hash}, protocol.TSOf(l.Now())
	for _, p := range entries {
		e := &p.Entry
		e.Version, e.Seq, e.TS, e.Prev, e.Hash = protocol.AuditVersion, last.Seq+1, max(now, last.TS+1), last.Hash, ""
		hash, err := protocol.AuditHash(e)
		if err != nil {
			return t, false, err
		}
		e.Hash = hash
		b.Entries, last = append(b.Entries, *e), *e
	}
	value, err := protocol.Marshal(b)
	if err != nil {
		return t, false, err
	}
	stored, err := c.peers.RegistryIn(region).Swap(ctx, c.batchName(t.Seq+1), nil, value)
	if err != nil {
		return t, false, err
	}
	if !bytes.Equal(stored, value) {
		// The rival's batch is certain, where a read may not show it yet. More may follow it.
		if b, err = decodeBatch(stored, t.Seq+1); err != nil {
			return t, false, err
		}
		further, err := c.latest(ctx)
		return slices.MaxFunc([]tip{t.after(b), further}, func(a, b tip) int { return cmp.Compare(a.Seq, b.Seq) }), false, err
	}
	next := t.after(b)
	if b.MovesTo != "" || next.Seq/hintEntries > t.Seq/hintEntries {
		_ = c.keepHint(ctx, next) // without it, a walk is only longer
	}
	return next, true, nil
}
