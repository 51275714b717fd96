package pebblestore

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/storetest"
)

func open(fs vfs.FS) (*Store, error) {
	return Open("data/store", Options{FS: fs, Logger: slog.New(slog.DiscardHandler)})
}

func mustOpen(t *testing.T, fs vfs.FS) *Store {
	t.Helper()
	s, err := open(fs)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (store.Store, int) { return mustOpen(t, vfs.NewMem()), 3 })
}

func TestFenceSurvivesACrash(t *testing.T) {
	disk := vfs.NewCrashableMem()
	s := mustOpen(t, disk)
	check(t, s.Append(t.Context(), 0, 1, []byte("a")))
	check(t, s.Trim(t.Context(), 0, 2))
	check(t, s.Append(t.Context(), 0, 2, []byte("b")))

	s = mustOpen(t, disk.CrashClone(vfs.CrashCloneCfg{}))
	for position := uint64(1); position <= 2; position++ {
		if err := s.Append(t.Context(), 0, position, []byte("rival")); !errors.Is(err, store.ErrConflict) {
			t.Errorf("Append at %d = %v, want ErrConflict", position, err)
		}
	}
	check(t, s.Append(t.Context(), 0, 3, []byte("c")))
}

func TestExpiredKeysAreDropped(t *testing.T) {
	s, id := mustOpen(t, vfs.NewMem()), store.ChannelID{Workspace: "w", ID: "c"}
	p := new(store.Projection)
	event := &store.Event{Seq: 1, Bucket: 1, UserId: "alice", IdempotencyKey: "k"}
	p.Add(1, &store.Commit{Changes: []*store.Change{{Workspace: "w", ChannelId: "c", Head: &store.Head{}, Events: []*store.Event{event}}}})
	check(t, s.Project(t.Context(), 0, p))
	for before, wantKept := range []bool{true, false} {
		check(t, s.ForgetKeys(t.Context(), store.Day(before)))
		found, err := s.FindKey(t.Context(), id, 0, store.DigestKey("alice", "k"))
		if err != nil || (found != nil) != wantKept {
			t.Errorf("after ForgetKeys(%d), FindKey = %v, %v", before, found, err)
		}
	}
}

func TestSecondOpenIsRefused(t *testing.T) {
	disk := vfs.NewMem()
	mustOpen(t, disk)
	if _, err := open(disk); !errors.Is(err, ErrLocked) {
		t.Fatalf("second Open = %v, want ErrLocked", err)
	}
}

func TestNewerLayoutIsRefused(t *testing.T) {
	disk := vfs.NewMem()
	s, err := open(disk)
	check(t, err)
	check(t, errors.Join(s.db.Set(key{tableLayout}, []byte("2"), pebble.Sync), s.Close()))
	if _, err := open(disk); !errors.Is(err, store.ErrNewerFormat) {
		t.Fatalf("Open = %v, want ErrNewerFormat", err)
	}
}
