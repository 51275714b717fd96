package parquetv1

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// DefaultCacheBytes is an [Archive]'s memory, unless it is given another size.
	DefaultCacheBytes = 128 << 20

	// A channel's commands may be waiting for a read. So one has only readTimeout, and
	// after a timeout none is tried for restTime.
	readTimeout, restTime = 2 * time.Second, 3 * time.Second

	// A read of bulkEvents or more, oldest first, is taken for part of a scan. It has a
	// cache of its own, and one of more than a client can ask for fetches readAhead groups at once.
	bulkEvents = 256
	readAhead  = 8
	// groupMemory is about what a decoded row group takes.
	groupMemory = 1 << 20
)

var errResting = errors.New("it has just failed to answer")

// Archive is the [store.Archive] of a region's object storage. It fetches only the row groups
// that a read needs.
type Archive struct {
	objects objectstore.Store
	logger  *slog.Logger
	// Each has its share, so that neither scans nor pages push out what the other needs.
	indexes, pages, scans *cache
	fetching              singleflight.Group
	// forgotten rises whenever a file is forgotten, which a read under way must not undo.
	forgotten atomic.Uint64

	mu sync.Mutex
	// restUntil is zero while the storage answers.
	restUntil time.Time
}

var _ store.Archive = (*Archive)(nil)

// NewArchive returns an archive that caches up to cacheBytes; zero is the default.
func NewArchive(objects objectstore.Store, cacheBytes int, logger *slog.Logger) *Archive {
	quarter := cmp.Or(cacheBytes, DefaultCacheBytes) / 4
	return &Archive{objects: objects, logger: logger, indexes: newCache(quarter), pages: newCache(2 * quarter), scans: newCache(quarter)}
}

// ColdEvents implements [store.Archive].
func (a *Archive) ColdEvents(ctx context.Context, id store.ChannelID, file *store.ColdFile, r store.Range) ([]*store.Event, error) {
	into, ahead := a.pages, 1
	if !r.Descending && r.Limit >= bulkEvents {
		if into = a.scans; r.Limit > protocol.MaxPageItems+1 {
			ahead = max(1, min(readAhead, into.capacity/groupMemory/4))
		}
	}
	f, err := a.open(ctx, id, file, into, ahead)
	if err != nil {
		return nil, err
	}
	return f.events(r)
}

// ColdEventsAt implements [store.Archive].
func (a *Archive) ColdEventsAt(ctx context.Context, id store.ChannelID, file *store.ColdFile, seqs []uint64) ([]*store.Event, error) {
	into := a.pages
	if len(seqs) >= bulkEvents {
		into = a.scans
	}
	f, err := a.open(ctx, id, file, into, 1)
	if err != nil {
		return nil, err
	}
	return f.eventsAt(seqs)
}

// ColdEventBy implements [store.Archive].
func (a *Archive) ColdEventBy(ctx context.Context, id store.ChannelID, file *store.ColdFile, ts int64) (*store.Event, error) {
	f, err := a.open(ctx, id, file, a.pages, 1)
	if err != nil {
		return nil, err
	}
	return f.eventBy(ts)
}

// Forget implements [store.Forgetter].
func (a *Archive) Forget(key string) {
	a.forgotten.Add(1)
	a.drop(key)
}

func (a *Archive) drop(key string) {
	for _, c := range []*cache{a.indexes, a.pages, a.scans} {
		c.forget(key)
	}
}

func (a *Archive) open(ctx context.Context, id store.ChannelID, file *store.ColdFile, into *cache, ahead int) (reader, error) {
	found, err := a.cached(ctx, part{file.Key, indexPart}, a.indexes, func(ctx context.Context) ([]sized, error) {
		tail, err := a.fetch(ctx, file.Key, file.FooterOffset, file.Size-file.FooterOffset)
		if err != nil {
			return nil, err
		}
		x, err := openIndex(file, id.Workspace, tail)
		if err != nil {
			return nil, damaged(file.Key, err)
		}
		return []sized{x}, nil
	})
	if err != nil {
		return reader{}, err
	}
	x := found.(*index)
	return reader{key: file.Key, channel: id.ID, index: x, group: func(number, end int) (*group, error) {
		found, err := a.cached(ctx, part{file.Key, number}, into, func(ctx context.Context) ([]sized, error) {
			return a.fetchGroups(ctx, file.Key, x.Groups[number:min(end, number+ahead)])
		})
		g, _ := found.(*group)
		return g, err
	}}, nil
}

// cached returns a part from any cache, or else the first of those that load returns, which
// follow each other. Readers who want the same part share one load.
func (a *Archive) cached(ctx context.Context, p part, into *cache, load func(context.Context) ([]sized, error)) (sized, error) {
	for _, c := range [...]*cache{into, a.pages, a.scans} {
		if found := c.get(p); found != nil {
			return found, nil
		}
	}
	found, err, _ := a.fetching.Do(fmt.Sprint(p), func() (any, error) {
		forgotten := a.forgotten.Load()
		loaded, err := load(context.WithoutCancel(ctx))
		if err != nil {
			return nil, err
		}
		for i, value := range loaded {
			into.put(part{p.key, p.number + i}, value)
		}
		if a.forgotten.Load() != forgotten {
			a.drop(p.key)
		}
		return loaded[0], nil
	})
	value, _ := found.(sized)
	return value, err
}

// fetchGroups fails only if the first is damaged, since the others may never be wanted.
func (a *Archive) fetchGroups(ctx context.Context, key string, entries []groupEntry) (groups []sized, _ error) {
	first, last := entries[0], entries[len(entries)-1]
	stored, err := a.fetch(ctx, key, first.Offset, last.Offset+last.Size-first.Offset)
	if err != nil {
		return nil, err
	}
	for i := range entries {
		g, err := openGroup(&entries[i], stored[entries[i].Offset-first.Offset:][:entries[i].Size])
		if err != nil && i == 0 {
			return nil, damaged(key, err)
		} else if err != nil {
			break
		}
		groups = append(groups, g)
	}
	return groups, nil //nolint:nilerr // a group that was only read ahead fails when it is asked for
}

func (a *Archive) fetch(ctx context.Context, key string, offset, length int64) ([]byte, error) {
	if !a.mayTry() {
		return nil, Unavailable(key, errResting)
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	content, err := fetch(ctx, a.objects, key, offset, length)
	failed := protocol.HasCode(err, protocol.CodeColdUnavailable)
	if failed {
		a.logger.Warn("cannot read a cold file", "error", err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.restUntil = (time.Time{}); failed && ctx.Err() != nil {
		a.restUntil = time.Now().Add(restTime)
	}
	return content, err
}

// mayTry lets one read through after a rest, and refuses the others until it has an outcome.
func (a *Archive) mayTry() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.restUntil.IsZero() {
		return true
	}
	if time.Now().Before(a.restUntil) {
		return false
	}
	a.restUntil = time.Now().Add(readTimeout)
	return true
}
