package mover

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
)

const (
	leaseTime, renewEvery = 20 * time.Second, 4 * time.Second
	// tidyTimeout bounds what is done after a pass has been stopped.
	tidyTimeout = 2 * time.Second
	// One who waits for another mover looks again after these.
	firstPause, longestPause = 10 * time.Millisecond, time.Second
)

// errBusy means that another mover has taken something on.
var errBusy = errors.New("another mover is at work there")

// lease tells other movers that a pass is alive. Its claims and its unsettled files name it.
// It is stored only once there is one of those.
type lease struct {
	mover *Mover
	id    string
	// stop is nil until the lease is stored.
	stop   func()
	claims []store.RecordName
}

type leaseRecord struct {
	Until time.Time `json:"until"`
}

type claim struct {
	Lease string `json:"lease"`
}

func leaseName(id string) store.RecordName {
	return store.RecordName{Group: "tiering-leases", Name: id}
}

func (m *Mover) newLease() *lease { return &lease{mover: m, id: m.name + "/" + rand.Text()} }

func (l *lease) renew(ctx context.Context) error {
	return put(ctx, l.mover.region.Store, leaseName(l.id), &leaseRecord{time.Now().Add(leaseTime)})
}

// begin keeps the lease alive until end.
func (l *lease) begin(ctx context.Context) error {
	if l.stop != nil {
		return nil
	}
	if err := l.renew(ctx); err != nil {
		return err
	}
	l.mover.leases.Store(l.id, true)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for retry.Sleep(ctx, renewEvery, nil); ctx.Err() == nil; retry.Sleep(ctx, renewEvery, nil) {
			_ = l.renew(ctx) // the next may work, and a lapse only wastes work
		}
	})
	l.stop = func() {
		cancel()
		renewing.Wait()
	}
	return nil
}

func (l *lease) end(ctx context.Context) {
	if l.stop == nil {
		return
	}
	l.stop()
	l.mover.leases.Delete(l.id)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	_ = l.mover.region.Store.Put(ctx, leaseName(l.id), nil) // or else it lapses
	l.release(ctx)
}

// alive reports whether the pass that holds a lease seems to be running.
func (m *Mover) alive(ctx context.Context, id string) (bool, error) {
	if strings.HasPrefix(id, m.name+"/") {
		_, held := m.leases.Load(id)
		return held, nil
	}
	record, err := get[leaseRecord](ctx, m.region.Store, leaseName(id))
	return record != nil && time.Now().Before(record.Until), err
}

// claim keeps other movers from one piece of a workspace's work, or returns errBusy.
func (l *lease) claim(ctx context.Context, workspace, work string) error {
	if err := l.begin(ctx); err != nil {
		return err
	}
	name := store.RecordName{Workspace: workspace, Group: "tiering-claims", Name: work}
	_, err := update(ctx, l.mover.region.Store, name, func(c *claim) (_ *claim, err error) {
		var taken bool
		if c != nil && c.Lease != l.id {
			taken, err = l.mover.alive(ctx, c.Lease)
		}
		if taken {
			return nil, errBusy
		}
		return &claim{l.id}, err
	})
	if err == nil {
		l.claims = append(l.claims, name)
	}
	return err
}

// release gives up every claim. One that it fails to remove ends with the lease.
func (l *lease) release(ctx context.Context) {
	own, _ := encode(&claim{l.id})
	for _, name := range l.claims {
		_, _ = l.mover.region.Store.Swap(ctx, name, own, nil)
	}
	l.claims = nil
}

// forgetLapsedLeases removes those of movers that died.
func (m *Mover) forgetLapsedLeases(ctx context.Context) error {
	entries, err := list(ctx, m.region.Store, leaseName(""))
	for i := 0; i < len(entries) && err == nil; i++ {
		var record *leaseRecord
		if record, err = decode[leaseRecord](entries[i].Value); err == nil && time.Now().After(record.Until) {
			err = m.region.Store.Put(ctx, leaseName(string(entries[i].Name)), nil)
		}
	}
	return err
}

// whileBusy calls try until it returns something other than errBusy.
func whileBusy(ctx context.Context, try func() error) error {
	for tries := 1; ctx.Err() == nil; tries++ {
		if err := try(); !errors.Is(err, errBusy) {
			return err
		}
		retry.Sleep(ctx, retry.Backoff(firstPause, longestPause, tries), nil)
	}
	return ctx.Err()
}

func ignoreBusy(err error) error {
	if errors.Is(err, errBusy) {
		return nil
	}
	return err
}
