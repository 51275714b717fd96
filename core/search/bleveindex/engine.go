// Package bleveindex is the embedded search engine: a folder with one of Bleve's
// Scorch indexes for each generation. Scorch rolls over by itself, into segments.
//
// Invariant: no fault of the index harms the process. A generation that is damaged is
// deleted, so that it is rebuilt from history, and a panic in Bleve becomes an error.
package bleveindex

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// Engine is an [index.Engine]. One process at a time may use its folder.
type Engine struct {
	dir    string
	logger *slog.Logger
	// searches keeps processors free for chat, however many people search at once.
	searches *semaphore.Weighted
	// compacting is held through a Compact, since Scorch forces one merge at a time.
	compacting sync.Mutex

	mu sync.Mutex
	// open is nil until the folder has been read, which waits for the first call so
	// that a large index does not delay a server's start.
	open   map[index.Generation]*generation
	closed bool
}

// New returns the engine that keeps its files in dir.
func New(dir string, logger *slog.Logger) *Engine {
	return &Engine{dir: dir, logger: logger, searches: semaphore.NewWeighted(int64(max(2, runtime.GOMAXPROCS(0)/2)))}
}

// Close waits for calls in progress.
func (e *Engine) Close() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	var err error
	for _, g := range e.open {
		err = errors.Join(err, g.close())
	}
	e.open, e.closed = nil, true
	return err
}

func (e *Engine) path(number index.Generation) string {
	return filepath.Join(e.dir, strconv.FormatUint(uint64(number), 10))
}

// locked runs do once the generations on disk are open, and the damaged ones are gone.
func (e *Engine) locked(do func() error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return errors.New("the search index is closed")
	}
	if e.open == nil {
		if err := e.load(); err != nil {
			return err
		}
	}
	for number, g := range e.open {
		if g.damaged.Load() || g.missing() {
			e.logger.Warn("the search index is damaged or missing, and will be rebuilt", "folder", g.path)
			if err := e.remove(number); err != nil {
				return err
			}
		}
	}
	return do()
}

func (e *Engine) load() error {
	if err := os.MkdirAll(e.dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(e.dir)
	if err != nil {
		return err
	}
	e.open = map[index.Generation]*generation{}
	for _, entry := range entries {
		number, err := strconv.ParseUint(entry.Name(), 10, 64)
		if err != nil {
			continue
		}
		path := e.path(index.Generation(number))
		g, err := reopenGeneration(path)
		if errors.Is(err, errDamaged) {
			e.logger.Warn("the search index is damaged, and will be rebuilt", "folder", path, "error", err)
			err = os.RemoveAll(path)
		} else if err == nil {
			e.open[index.Generation(number)] = g
		}
		if err != nil {
			for _, g := range e.open {
				err = errors.Join(err, g.close())
			}
			e.open = nil
			return err
		}
	}
	return nil
}

func (e *Engine) remove(number index.Generation) error {
	g := e.open[number]
	delete(e.open, number)
	return errors.Join(g.close(), os.RemoveAll(g.path))
}

func (e *Engine) generations() index.Generations {
	list := index.Generations{All: slices.Sorted(maps.Keys(e.open))}
	for _, number := range list.All {
		if e.open[number].live.Load() {
			list.Live = number
		}
	}
	return list
}

// use runs do on a generation, or on the live one if number is zero.
func (e *Engine) use(number index.Generation, do func(*generation) error) error {
	var g *generation
	err := e.locked(func() error {
		if number == 0 {
			number = e.generations().Live
		}
		if g = e.open[number]; g == nil {
			return index.ErrNoGeneration
		}
		g.users.Add(1)
		return nil
	})
	if err != nil {
		return err
	}
	defer g.users.Done()
	if err = guard(func() error { return do(g) }); errors.Is(err, errDamaged) {
		g.damaged.Store(true)
	}
	return err
}

// guard turns a panic into errDamaged, and a fault in a mapped file too.
func guard(do func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return do()
}

// Generations implements [index.Engine].
func (e *Engine) Generations(context.Context) (list index.Generations, err error) {
	err = e.locked(func() error {
		list = e.generations()
		return nil
	})
	return list, err
}

// Create implements [index.Engine].
func (e *Engine) Create(ctx context.Context, number index.Generation) error {
	err := e.locked(func() error {
		if e.open[number] != nil {
			return nil
		}
		g, err := openGeneration(e.path(number))
		if err != nil {
			return errors.Join(err, os.RemoveAll(e.path(number)))
		}
		e.open[number] = g
		return nil
	})
	if err != nil {
		return err
	}
	return e.Write(ctx, number, nil)
}

// Promote implements [index.Engine].
func (e *Engine) Promote(ctx context.Context, number index.Generation) error {
	if err := e.use(number, func(g *generation) error { return g.promote(ctx) }); err != nil {
		return err
	}
	return e.locked(func() (err error) {
		for older := range e.open {
			if older < number {
				err = errors.Join(err, e.remove(older))
			}
		}
		return err
	})
}

// Write implements [index.Engine].
func (e *Engine) Write(ctx context.Context, number index.Generation, docs []index.Document) error {
	return e.use(number, func(g *generation) error { return g.write(ctx, docs) })
}

// Drop implements [index.Engine].
func (e *Engine) Drop(ctx context.Context, number index.Generation, spans []index.Span) error {
	return e.use(number, func(g *generation) error { return g.drop(ctx, spans) })
}

// Expire implements [index.Engine].
func (e *Engine) Expire(ctx context.Context, number index.Generation, now protocol.TS) error {
	return e.use(number, func(g *generation) error { return g.expire(ctx, index.Expired(now)) })
}

// Search implements [index.Engine].
func (e *Engine) Search(ctx context.Context, r *index.Request) (result *index.Result, err error) {
	if err := e.searches.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer e.searches.Release(1)
	err = e.use(0, func(g *generation) error {
		result, err = g.search(ctx, r)
		return err
	})
	return result, err
}
