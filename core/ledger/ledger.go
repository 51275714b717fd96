package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/internal/sealed"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	idChars = 12
	// turnTimeout bounds one use of the ledger, with the wait for it.
	turnTimeout = 15 * time.Second
)

// ErrShared means that two servers descend from one, as in a rehearsal of a restore. It begins a sentence.
var ErrShared = errors.New("another server with the same history")

// Config says where a server's ledger is.
type Config struct {
	// Place is where it is said to be. If that is empty it is where it last was, and a new
	// one goes in Default.
	Place, Default string
	// Open reaches a place, for one use. View does so only to read, and makes nothing there.
	Open, View func(ctx context.Context, place string) (_ objectstore.Store, release func(), _ error)
	// Claim, if set, comes before each use of a ledger, and fails with ErrShared if it is another's.
	Claim func(Position) error
	// Lockless, if set, reports whether a place is one that Claim cannot lock. A lease guards it.
	Lockless func(place string) bool
}

// Ledger is the one writer of a store's ledger. Nothing is written until the first backup,
// or by a nil Ledger.
type Ledger struct {
	Config
	registry store.Registry
	epoch    string
	now      func() time.Time
	logger   *slog.Logger
	turn     *semaphore.Weighted
	// outbid says that the lease was another's at the last use. The turn guards it.
	outbid bool
}

// New returns the ledger of a store that has this epoch.
func New(config Config, registry store.Registry, epoch string, now func() time.Time, logger *slog.Logger) *Ledger {
	return &Ledger{Config: config, registry: registry, epoch: epoch, now: now, logger: logger, turn: semaphore.NewWeighted(1)}
}

// inTurn lends use the store's position, which nothing else changes meanwhile. It outlasts
// ctx, since an act that is done belongs in the ledger even if its caller has gone.
func (l *Ledger) inTurn(ctx context.Context, use func(context.Context, Position) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), turnTimeout)
	defer cancel()
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.turn.Release(1)
	at, err := ReadPosition(ctx, l.registry)
	if err != nil {
		return err
	}
	at.Place = cmp.Or(l.Place, at.Place, l.Default)
	if l.Place == "" && l.movedAlong(ctx, at) {
		at.Place = l.Default
	}
	return use(ctx, at)
}

// movedAlong reports whether a ledger has gone from one default place to another, as when the
// data folder's parent is renamed. One that was put elsewhere is not sought in the default
// place, which may have a stale copy.
func (l *Ledger) movedAlong(ctx context.Context, at Position) bool {
	if !at.ByDefault || at.Place == l.Default {
		return false
	}
	findIn := func(place string) error {
		objects, release, err := l.View(ctx, place)
		if err != nil {
			return err
		}
		defer release()
		return at.find(ctx, objects)
	}
	return errors.Is(findIn(at.Place), ErrNotFound) && findIn(l.Default) == nil
}

// advance checks that the ledger ends at a position, adds an entry unless that is nil, and
// returns the end once the store has it too.
func (l *Ledger) advance(ctx context.Context, at Position, entry *Entry) (Position, error) {
	objects, release, err := l.Open(ctx, at.Place)
	if err != nil {
		return at, err
	}
	defer release()
	if l.Claim != nil {
		if err := l.Claim(at); err != nil {
			return at, err
		}
	}
	if at.Entries > 0 {
		if at, err = l.end(ctx, objects, at); err != nil {
			return at, err
		}
	}
	if l.leased(at) {
		err := l.takeLease(ctx, objects, at)
		if l.outbid = errors.Is(err, ErrShared); err != nil {
			return at, err
		}
	}
	if entry != nil {
		at.Entries++
		entry.Number, entry.TS, entry.Epoch = at.Entries, protocol.TSOf(l.now()), l.epoch
		document, err := sealed.Encode(formatVersion, entry)
		if err == nil {
			_, err = objects.Put(ctx, at.key(at.Entries), bytes.NewReader(document))
		}
		if err != nil {
			return at, err
		}
	}
	at.ByDefault = at.Place == l.Default
	return at, SetPosition(ctx, l.registry, at)
}

// end passes the entries that this server wrote, and did not live to count.
func (l *Ledger) end(ctx context.Context, objects objectstore.Store, at Position) (Position, error) {
	if err := at.find(ctx, objects); err != nil {
		return at, err
	}
	for ; ; at.Entries++ {
		switch next, err := at.read(ctx, objects, at.Entries+1); {
		case errors.Is(err, objectstore.ErrNotFound):
			return at, nil
		case err != nil:
			return at, err
		case next.Epoch != l.epoch:
			return at, fmt.Errorf("%w has written to the ledger in %s", ErrShared, at.Place)
		}
	}
}

func remedy(err error) string {
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrShared) {
		return `give the server --ledger with the place of its own ledger, or else begin another with "dunlin backup --new-ledger"`
	}
	return "give the server a --ledger that it can write"
}

func (l *Ledger) recordDone(ctx context.Context, describe func() Entry) error {
	if l == nil {
		return nil
	}
	err := l.inTurn(ctx, func(ctx context.Context, at Position) (err error) {
		if at.ID != "" {
			_, err = l.advance(ctx, at, new(describe()))
		}
		return err
	})
	if err != nil {
		return refusal(l.logger, err, remedy(err), inForceUnrecorded)
	}
	return nil
}

// RecordPolicy implements [Recorder]. It asks for the latest in its turn, so that the last entry
// is never an earlier policy.
func (l *Ledger) RecordPolicy(ctx context.Context, workspace string, latest func() *policy.Policy) error {
	return l.recordDone(ctx, func() Entry { return Entry{Workspace: workspace, Policy: latest()} })
}

// RecordRelease implements [Recorder].
func (l *Ledger) RecordRelease(ctx context.Context, workspace string, hold *protocol.Hold) error {
	return l.recordDone(ctx, func() Entry { return Entry{Workspace: workspace, Released: hold} })
}

// RecordErasure implements [Recorder]. No backup starts between the entry and begin.
func (l *Ledger) RecordErasure(ctx context.Context, workspace string, erasure Erasure, begin func() error) error {
	if l == nil {
		return begin()
	}
	return l.inTurn(ctx, func(ctx context.Context, at Position) error {
		if at.ID == "" {
			return begin()
		}
		if _, err := l.advance(ctx, at, &Entry{Workspace: workspace, Erasure: &erasure}); err != nil {
			return refusal(l.logger, err, remedy(err), erasureNotBegun)
		}
		return begin()
	})
}

// Mark calls snapshot at a moment when the store reflects the ledger up to the position that
// it returns. It begins a ledger if there is none, or if anew is set.
func (l *Ledger) Mark(ctx context.Context, anew bool, snapshot func() error) (marked Position, _ error) {
	err := l.inTurn(ctx, func(ctx context.Context, at Position) (err error) {
		var first *Entry
		if at.ID == "" || anew {
			at, first = Position{ID: newID(), Place: cmp.Or(l.Place, l.Default)}, new(Entry)
		}
		if marked, err = l.advance(ctx, at, first); err != nil {
			return protocol.Errorf(protocol.CodeConflict, "a backup needs the server's ledger, and %v; %s", err, remedy(err))
		}
		return snapshot()
	})
	return marked, err
}

// Check logs whatever would keep the ledger from being written, and notes where it now is.
func (l *Ledger) Check(ctx context.Context) {
	err := l.inTurn(ctx, func(ctx context.Context, at Position) (err error) {
		if at.ID != "" {
			_, err = l.advance(ctx, at, nil)
		}
		return err
	})
	if err != nil {
		l.logger.Error("cannot use the ledger, which holds, retention, erasures and backups need", "error", err, "remedy", remedy(err))
	}
}
