package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/internal/sealed"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	leaseTime, renewEvery = 2 * time.Minute, 40 * time.Second
	// leaseTimeout keeps a place that does not answer from holding up a stop.
	leaseTimeout = 2 * time.Second
)

// lease stands in for a lock where a place has none. A restore changes the epoch, so it keeps a
// rehearsal from a running server's ledger, and never keeps a server from its own.
type lease struct {
	Epoch string      `json:"epoch"`
	Until protocol.TS `json:"until"`
}

func (p Position) leaseKey() string { return p.ID + ".lease" }

func (l *Ledger) leased(at Position) bool {
	return at.ID != "" && l.Lockless != nil && l.Lockless(at.Place)
}

// checkLease fails with ErrShared while another server has it.
func (l *Ledger) checkLease(ctx context.Context, objects objectstore.Store, at Position) error {
	var held lease
	document, err := objectstore.ReadAll(ctx, objects, at.leaseKey(), maxEntryBytes)
	if err == nil {
		err = sealed.Decode(formatVersion, document, &held)
	}
	switch {
	case errors.Is(err, objectstore.ErrNotFound):
		return nil
	case err != nil:
		return fmt.Errorf("read %s: %w", at.leaseKey(), err)
	case held.Epoch != l.epoch && l.now().Before(held.Until.Time()):
		return fmt.Errorf("%w is running, or was within %s, and has the ledger in %s", ErrShared, leaseTime, at.Place)
	}
	return nil
}

func (l *Ledger) takeLease(ctx context.Context, objects objectstore.Store, at Position) error {
	if err := l.checkLease(ctx, objects, at); err != nil {
		return err
	}
	document, err := sealed.Encode(formatVersion, lease{l.epoch, protocol.TSOf(l.now().Add(leaseTime))})
	if err == nil {
		_, err = objects.Put(ctx, at.leaseKey(), bytes.NewReader(document))
	}
	return err
}

// Keep checks the ledger, and then holds its lease until ctx ends. A server that finds the
// lease another's does not wait for it, or it would take it while that one restarts.
func (l *Ledger) Keep(ctx context.Context) {
	l.Check(ctx)
	for retry.Sleep(ctx, renewEvery, nil); ctx.Err() == nil; retry.Sleep(ctx, renewEvery, nil) {
		l.withLease(ctx, l.takeLease)
	}
	l.withLease(ctx, func(ctx context.Context, objects objectstore.Store, at Position) error {
		if err := l.checkLease(ctx, objects, at); err != nil {
			return err
		}
		return objects.Delete(ctx, at.leaseKey())
	})
}

// withLease ignores a failure: the lease lapses, or the next use of the ledger meets it too.
func (l *Ledger) withLease(ctx context.Context, use func(context.Context, objectstore.Store, Position) error) {
	_ = l.inTurn(ctx, func(ctx context.Context, at Position) error {
		if !l.leased(at) || l.outbid {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
		defer cancel()
		objects, release, err := l.Open(ctx, at.Place)
		if err != nil {
			return err
		}
		defer release()
		return use(ctx, objects, at)
	})
}
