package ledger

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/internal/objectstore"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openFolder(_ context.Context, place string) (objectstore.Store, func(), error) {
	folder, err := objectstore.OpenFolder(place)
	return folder, func() {}, err
}

func viewFolder(_ context.Context, place string) (objectstore.Store, func(), error) {
	return objectstore.ViewFolder(place), func() {}, nil
}

func newLedger(t *testing.T, epoch string) *Ledger {
	logger := slog.New(slog.DiscardHandler)
	registry, err := pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: logger})
	check(t, err)
	t.Cleanup(func() { check(t, registry.Close()) })
	return New(Config{Default: t.TempDir(), Open: openFolder, View: viewFolder}, registry, epoch, time.Now, logger)
}

func nothing() error { return nil }

func mark(t *testing.T, l *Ledger) Position {
	t.Helper()
	at, err := l.Mark(t.Context(), false, nothing)
	check(t, err)
	return at
}

func record(t *testing.T, l *Ledger, revision uint64) error {
	return l.RecordPolicy(t.Context(), "w", func() *policy.Policy { return &policy.Policy{Revision: revision} })
}

func since(t *testing.T, at Position) (*Acts, error) {
	return Since(t.Context(), objectstore.ViewFolder(at.Place), at)
}

func TestAnEntryThatACrashLeftUncountedIsKept(t *testing.T) {
	l := newLedger(t, "a")
	check(t, l.RecordErasure(t.Context(), "w", Erasure{UserID: "before any backup"}, nothing))
	at := mark(t, l)
	check(t, l.RecordErasure(t.Context(), "w", Erasure{UserID: "eve"}, nothing))
	check(t, SetPosition(t.Context(), l.registry, at))
	check(t, errors.Join(record(t, l, 1), record(t, l, 2)))
	acts, err := since(t, at)
	check(t, err)
	if acts.End.Entries != 4 || len(acts.Others) != 1 || acts.Others[0].Erasure.UserID != "eve" || acts.Policies["w"].Revision != 2 {
		t.Errorf("the ledger has %+v", acts)
	}
}

func TestOnlyOneDescendantOfABackupGoesOnWriting(t *testing.T) {
	original, restored := newLedger(t, "a"), newLedger(t, "b")
	at := mark(t, original)
	check(t, SetPosition(t.Context(), restored.registry, at))
	mark(t, restored) // a backup alone takes nothing over
	check(t, record(t, original, 1))
	err := restored.RecordErasure(t.Context(), "w", Erasure{UserID: "eve"}, func() error {
		t.Error("an erasure began that is not in the ledger")
		return nil
	})
	if err == nil || strings.Contains(err.Error(), at.Place) {
		t.Errorf("the second writer's tenant was told %v", err)
	}
	if _, err := restored.Mark(t.Context(), false, nothing); err == nil || !strings.Contains(err.Error(), "another server") {
		t.Errorf("the second writer's backup gave %v", err)
	}
	own, err := restored.Mark(t.Context(), true, nothing)
	if check(t, errors.Join(err, record(t, restored, 1), record(t, original, 2))); own.ID == at.ID {
		t.Error("a new ledger has the old one's id")
	}
}

func TestOnlyALedgerInItsDefaultPlaceIsFollowed(t *testing.T) {
	l := newLedger(t, "a")
	first := mark(t, l).Place
	l.Default = filepath.Join(t.TempDir(), "moved")
	check(t, os.Rename(first, l.Default))
	if at := mark(t, l); at.Place != l.Default {
		t.Errorf("the ledger is in %s, want %s", at.Place, l.Default)
	}

	l.Place = t.TempDir()
	check(t, os.CopyFS(l.Place, os.DirFS(l.Default)))
	check(t, os.RemoveAll(mark(t, l).Place))
	l.Place = ""
	if at, err := l.Mark(t.Context(), false, nothing); err == nil {
		t.Errorf("the server went on with the stale copy in %s", at.Place)
	}
}

func TestADamagedLedgerIsRefused(t *testing.T) {
	l := newLedger(t, "a")
	at := mark(t, l)
	check(t, errors.Join(record(t, l, 7), record(t, l, 8)))
	second := filepath.Join(at.Place, at.key(2))
	whole, err := os.ReadFile(second)
	check(t, err)
	third, err := os.ReadFile(filepath.Join(at.Place, at.key(3)))
	check(t, err)
	for cause, content := range map[string][]byte{
		"checksum":          bytes.Replace(whole, []byte(`"revision":7`), []byte(`"revision":9`), 1),
		"newer version":     bytes.Replace(whole, []byte(`"version":1`), []byte(`"version":2`), 1),
		"cannot be parsed":  whole[:len(whole)/2],
		"a copy of entry 3": third,
		"is missing":        nil,
	} {
		if check(t, os.WriteFile(second, content, 0o600)); content == nil {
			check(t, os.Remove(second))
		}
		if _, err := since(t, at); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q named", err, cause)
		}
	}
}

func TestALeaseKeepsARehearsalFromALiveServersLedger(t *testing.T) {
	live, rehearsal := newLedger(t, "a"), newLedger(t, "b")
	live.Lockless = func(string) bool { return true }
	rehearsal.Lockless = live.Lockless
	check(t, SetPosition(t.Context(), rehearsal.registry, mark(t, live)))
	stop := func(l *Ledger) {
		stopped, cancel := context.WithCancel(t.Context())
		cancel()
		l.Keep(stopped)
	}
	if stop(rehearsal); record(t, rehearsal, 1) == nil {
		t.Fatal("the rehearsal wrote while the live server had the lease")
	}
	stop(live)
	check(t, record(t, rehearsal, 1))

	// After a crash the lease only lapses.
	heir := newLedger(t, "c")
	heir.Lockless = live.Lockless
	check(t, SetPosition(t.Context(), heir.registry, mark(t, rehearsal)))
	if record(t, heir, 2) == nil {
		t.Fatal("a server wrote before the lease had lapsed")
	}
	heir.now = func() time.Time { return time.Now().Add(leaseTime) }
	check(t, record(t, heir, 2))
}
