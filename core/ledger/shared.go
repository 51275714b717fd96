package ledger

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/internal/sealed"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	sharedRemedy               = "give the cores a --ledger that they can write and that has their ledger; if that is lost, a new place begins another"
	firstSettle, longestSettle = 200 * time.Millisecond, 30 * time.Second
	// homeTimeout leaves most of a turn for when the home region does not answer.
	homeTimeout = 3 * time.Second
)

// Shared is a cluster's ledger, which every core writes. The home region's registry says where
// it is, so a core that was not told records all the same. Each region keeps a copy of that,
// for its restore.
//
// Invariant: its entries, after the first, have no numbers and no order, and applying one that a
// store reflects already changes nothing. So a restore applies them all.
type Shared struct {
	// Config's Place and Open are used.
	Config
	Local, Home store.Registry
	Now         func() time.Time
	Logger      *slog.Logger
}

func (s *Shared) put(ctx context.Context, at Position, key string, entry Entry) error {
	entry.TS = protocol.TSOf(s.Now())
	document, err := sealed.Encode(formatVersion, entry)
	if err != nil {
		return err
	}
	return s.in(ctx, at, func(objects objectstore.Store) error {
		_, err := objects.Put(ctx, key, bytes.NewReader(document))
		return err
	})
}

func (s *Shared) in(ctx context.Context, at Position, use func(objectstore.Store) error) error {
	objects, release, err := s.Open(ctx, at.Place)
	if err != nil {
		return err
	}
	defer release()
	return use(objects)
}

func (s *Shared) find(ctx context.Context, at Position) error {
	return s.in(ctx, at, func(objects objectstore.Store) error { return at.find(ctx, objects) })
}

// position returns where the ledger is, or zero if the cluster has none. While the home region
// does not answer it goes by this region's copy, unless this core was told of one that that lacks.
func (s *Shared) position(ctx context.Context) (Position, error) {
	asking, cancel := context.WithTimeout(ctx, homeTimeout)
	defer cancel()
	at, err := ReadPosition(asking, s.Home)
	if err != nil {
		if copied, copyErr := ReadPosition(ctx, s.Local); copyErr == nil && (copied.ID != "" || s.Place == "") {
			return copied, nil
		}
	} else if at.ID != "" {
		err = SetPosition(ctx, s.Local, at)
	}
	return at, err
}

// record outlasts ctx, since an act that is done belongs in the ledger even if its caller has gone.
func (s *Shared) record(ctx context.Context, entry Entry, consequence string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), turnTimeout)
	defer cancel()
	at, err := s.position(ctx)
	if err != nil || (at.ID == "" && s.Place == "") {
		return err
	}
	if at.ID == "" {
		at, err = s.settle(ctx)
	}
	if err == nil {
		err = s.find(ctx, at)
	}
	if err == nil {
		err = s.put(ctx, at, fmt.Sprintf("%s/%d-%s%s", at.ID, protocol.TSOf(s.Now()), newID(), entrySuffix), entry)
	}
	if err != nil {
		return refusal(s.Logger, err, sharedRemedy, consequence)
	}
	return nil
}

// RecordPolicy implements [Recorder].
func (s *Shared) RecordPolicy(ctx context.Context, workspace string, latest func() *policy.Policy) error {
	return s.record(ctx, Entry{Workspace: workspace, Policy: latest()}, inForceUnrecorded)
}

// RecordRelease implements [Recorder].
func (s *Shared) RecordRelease(ctx context.Context, workspace string, hold *protocol.Hold) error {
	return s.record(ctx, Entry{Workspace: workspace, Released: hold}, inForceUnrecorded)
}

// RecordErasure implements [Recorder].
func (s *Shared) RecordErasure(ctx context.Context, workspace string, erasure Erasure, begin func() error) error {
	if err := s.record(ctx, Entry{Workspace: workspace, Erasure: &erasure}, erasureNotBegun); err != nil {
		return err
	}
	return begin()
}

// Settle has the cluster use this core's Place, if it has one. It returns once this region knows of
// a ledger, which another region's core may begin at any time.
func (s *Shared) Settle(ctx context.Context) {
	for tries := 1; ctx.Err() == nil; tries++ {
		at, err := s.settle(ctx)
		if err == nil && at.ID != "" {
			s.Logger.Info("holds and erasures are recorded in a ledger", "place", at.Place, "id", at.ID)
			return
		}
		// The home region is often not up yet, which is told to clients and not to the log.
		if _, awaited := errors.AsType[*protocol.Error](err); err != nil && !awaited && s.Place != "" && ctx.Err() == nil {
			s.Logger.Error("cannot use the ledger", "error", err, "remedy", sharedRemedy)
		}
		retry.Sleep(ctx, retry.Backoff(firstSettle, longestSettle, tries), nil)
	}
}

func (s *Shared) settle(ctx context.Context) (Position, error) {
	ctx, cancel := context.WithTimeout(ctx, turnTimeout)
	defer cancel()
	err := updatePosition(ctx, s.Home, func(at Position) (Position, error) {
		if s.Place == "" || s.Place == at.Place {
			return at, nil
		}
		if at.ID != "" {
			moved := Position{ID: at.ID, Place: s.Place, Entries: 1}
			if err := s.find(ctx, moved); !errors.Is(err, ErrNotFound) {
				return moved, err
			}
			if err := s.find(ctx, at); err == nil {
				return at, fmt.Errorf("it is in %s, and is still written there: copy it to %s, or correct --ledger", at.Place, s.Place)
			} else if !errors.Is(err, ErrNotFound) {
				return at, err
			}
			s.Logger.Warn("the ledger is lost, so another begins, of which earlier snapshots know nothing", "was", at.Place)
		}
		begun := Position{ID: newID(), Place: s.Place, Entries: 1}
		return begun, s.put(ctx, begun, begun.key(1), Entry{Number: 1})
	})
	if err != nil {
		return Position{}, err
	}
	return s.position(ctx)
}

func newID() string { return strings.ToLower(rand.Text()[:idChars]) }

// All returns what a cluster's whole ledger comes to. Of a workspace's policies, that of the
// highest revision counts.
func All(ctx context.Context, from objectstore.Store, at Position) (acts *Acts, entries int, _ error) {
	if err := at.find(ctx, from); err != nil {
		return nil, 0, err
	}
	acts = &Acts{End: at, Policies: make(map[string]*policy.Policy)}
	for object, err := range from.List(ctx, at.ID+"/") {
		if err != nil {
			return nil, 0, err
		}
		if object.Key == at.key(1) {
			continue
		}
		switch entry, err := readEntry(ctx, from, object.Key, 0); {
		case err != nil:
			return nil, 0, err
		case entry.Policy == nil:
			acts.Others = append(acts.Others, entry)
		case entry.Policy.Revision > acts.Policies[entry.Workspace].OrDefault().Revision:
			acts.Policies[entry.Workspace] = entry.Policy
		}
		entries++
	}
	return acts, entries, nil
}
