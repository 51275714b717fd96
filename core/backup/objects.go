package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/dunlin-im/dunlin/internal/objectstore"
)

// areas are the folders that a server's objects are in. A bucket may hold other things too,
// such as the ledger, or backups.
var areas = []string{"exports/", "files/", "history/", "imports/"}

// ServersObjects yields every object that a server keeps in a store.
func ServersObjects(ctx context.Context, in objectstore.Copyable) iter.Seq2[objectstore.Object, error] {
	return func(yield func(objectstore.Object, error) bool) {
		for _, area := range areas {
			for object, err := range in.Walk(ctx, area) {
				if !yield(object, err) || err != nil {
					return
				}
			}
		}
	}
}

// Objects lets a backup see a server's objects as they were at one moment, while they change.
// It puts off no deletion, which a crash would then lose: an object that is about to change
// is copied first, out of turn.
type Objects struct {
	plain objectstore.Copyable

	mu     sync.Mutex // guards frozen, and its settled
	frozen *frozen    // nil between backups
}

// frozen is one backup's view.
type frozen struct {
	// settled has the keys that have changed since. The backup has what they held, if anything.
	// It must not take what they hold now: no record in it would lead an erasure there.
	settled map[string]bool
	rescues chan rescue
	ended   chan struct{}
}

// rescue asks for an object to be copied now. done is closed once its key is settled.
type rescue struct {
	key  string
	done chan struct{}
}

// Watch returns the store through which the server must make every change to plain.
func Watch(plain objectstore.Copyable) (*Objects, objectstore.Store) {
	o := &Objects{plain: plain}
	if classed, ok := plain.(objectstore.Classed); ok {
		return o, struct {
			watched
			objectstore.Classed
		}{watched{plain, o}, classed}
	}
	return o, watched{plain, o}
}

type watched struct {
	objectstore.Store
	objects *Objects
}

func (w watched) Put(ctx context.Context, key string, content io.Reader) (int64, error) {
	if !slices.ContainsFunc(areas, func(area string) bool { return strings.HasPrefix(key, area) }) {
		return 0, fmt.Errorf("no backup would have %s, which is outside %q", key, areas)
	}
	if err := w.objects.beforeChange(ctx, key); err != nil {
		return 0, err
	}
	return w.Store.Put(ctx, key, content)
}

func (w watched) Delete(ctx context.Context, key string) error {
	if err := w.objects.beforeChange(ctx, key); err != nil {
		return err
	}
	return w.Store.Delete(ctx, key)
}

func (o *Objects) beforeChange(ctx context.Context, key string) error {
	o.mu.Lock()
	view := o.frozen
	o.mu.Unlock()
	if view == nil || o.isSettled(view, key) {
		return nil
	}
	if _, err := o.plain.Size(ctx, key); errors.Is(err, objectstore.ErrNotFound) {
		o.settle(view, key) // so a new object never waits for the backup
		return nil
	} else if err != nil {
		return err
	}
	asked := rescue{key, make(chan struct{})}
	for rescues := view.rescues; ; rescues = nil {
		select {
		case rescues <- asked:
		case <-asked.done:
			return nil
		case <-view.ended:
			return o.beforeChange(ctx, key) // another backup may have begun
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (o *Objects) isSettled(view *frozen, key string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return view.settled[key]
}

func (o *Objects) settle(view *frozen, key string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	view.settled[key] = true
}

// freeze calls snapshot while no change can begin. One that began earlier may or may not be
// seen, as after a crash, and the snapshot has whatever was recorded before it.
func (o *Objects) freeze(snapshot func() error) (*frozen, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := snapshot(); err != nil {
		return nil, err
	}
	o.frozen = &frozen{settled: make(map[string]bool), rescues: make(chan rescue), ended: make(chan struct{})}
	return o.frozen, nil
}

func (o *Objects) thaw() {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.frozen.ended)
	o.frozen = nil
}
