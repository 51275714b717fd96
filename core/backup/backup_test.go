package backup

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFolder(t *testing.T) *objectstore.Folder {
	folder, err := objectstore.OpenFolder(t.TempDir())
	check(t, err)
	return folder
}

// oneRecord is a registry for the ledger's position.
type oneRecord struct {
	store.Registry
	value []byte
}

func (r *oneRecord) Get(context.Context, store.RecordName) ([]byte, error) { return r.value, nil }

func (r *oneRecord) Swap(_ context.Context, _ store.RecordName, _, value []byte) ([]byte, error) {
	r.value = value
	return value, nil
}

// newSource returns a server with these objects, and its way to change them.
func newSource(t *testing.T, objects map[string]string) (*Source, objectstore.Store) {
	kept := newFolder(t)
	places := ledger.Config{Open: func(context.Context, string) (objectstore.Store, func(), error) { return kept, func() {}, nil }}
	source := &Source{Ledger: ledger.New(places, new(oneRecord), "epoch", time.Now, slog.New(slog.DiscardHandler)), Now: time.Now}
	source.Keys = func() (map[string][]byte, error) { return nil, nil }
	source.Snapshot = func() (iter.Seq2[[]byte, error], func(), error) {
		return func(yield func([]byte, error) bool) { yield([]byte("rows"), nil) }, func() {}, nil
	}
	var live objectstore.Store
	source.Objects, live = Watch(newFolder(t))
	for key, content := range objects {
		_, err := live.Put(t.Context(), key, strings.NewReader(content))
		check(t, err)
	}
	return source, live
}

func TestABackupHasTheObjectsOfItsMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, want := t.Context(), map[string]string{"files/a/deleted": "1", "files/a/empty": "", "history/v1/kept": "2", "imports/replaced": "3"}
		source, live := newSource(t, want)
		stream, sending := io.Pipe()
		var running sync.WaitGroup
		running.Go(func() { sending.CloseWithError(source.Take(ctx, sending, false)) })
		synctest.Wait() // it has its snapshot, and nobody reads

		if err := source.Take(ctx, io.Discard, false); !protocol.HasCode(err, protocol.CodeConflict) {
			t.Errorf("a second backup gave %v", err)
		}
		_, err := live.Put(ctx, "files/a/new", strings.NewReader("later")) // which must not wait
		check(t, err)
		impatient, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		if err := live.Delete(impatient, "history/v1/kept"); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a deletion that could not wait gave %v", err)
		}
		var deleteErr, putErr error
		running.Go(func() { deleteErr = live.Delete(ctx, "files/a/deleted") })
		running.Go(func() { _, putErr = live.Put(ctx, "imports/replaced", strings.NewReader("later")) })
		synctest.Wait()

		copied := newFolder(t)
		_, err = Receive(ctx, stream, copied, func(int64) {})
		_, _ = io.Copy(io.Discard, stream)
		running.Wait()
		check(t, errors.Join(err, deleteErr, putErr))
		if _, err := live.Read(ctx, "files/a/deleted", 0, 1); !errors.Is(err, objectstore.ErrNotFound) {
			t.Errorf("the deleted object gives %v", err)
		}
		stored, err := Open(ctx, copied)
		check(t, err)
		got, target := make(map[string]string), Nowhere()
		target.Object = func(_ context.Context, key string, content io.Reader) error {
			read, err := io.ReadAll(content)
			got[key] = string(read)
			return err
		}
		if check(t, stored.Unpack(ctx, target, func(int64) {})); !maps.Equal(got, want) {
			t.Errorf("the backup has %q, want %q", got, want)
		}
	})
}

func TestNoObjectGoesWhereABackupWouldMissIt(t *testing.T) {
	_, live := newSource(t, nil)
	if _, err := live.Put(t.Context(), "stickers/a", strings.NewReader("x")); err == nil {
		t.Error("an object was stored outside the areas")
	}
}

func TestAStreamThatIsCutOrAlteredLeavesNoManifest(t *testing.T) {
	source, _ := newSource(t, map[string]string{"files/a": "original"})
	var whole bytes.Buffer
	check(t, source.Take(t.Context(), &whole, false))
	untilFile, _, _ := bytes.Cut(whole.Bytes(), []byte("riginal"))
	untilManifest, _, _ := bytes.Cut(whole.Bytes(), []byte(manifestName))
	for name, stream := range map[string][]byte{
		"cut in a file":       untilFile,
		"cut before the last": untilManifest,
		"altered":             bytes.Replace(whole.Bytes(), []byte("original"), []byte("Original"), 1),
	} {
		copied := newFolder(t)
		_, receiveErr := Receive(t.Context(), bytes.NewReader(stream), copied, func(int64) {})
		if _, err := Open(t.Context(), copied); receiveErr == nil || err == nil || !strings.Contains(err.Error(), "did not finish") {
			t.Errorf("%s: Receive gave %v, and Open %v", name, receiveErr, err)
		}
	}
}

// discarding takes any object, and keeps none.
type discarding struct{ objectstore.Store }

func (discarding) Put(_ context.Context, _ string, content io.Reader) (int64, error) {
	return io.Copy(io.Discard, content)
}

func TestTheIndexComesInPages(t *testing.T) {
	for _, files := range []int{pageFiles, pageFiles + 1} {
		var stream bytes.Buffer
		s := newSender(&stream, Manifest{})
		for number := range files {
			check(t, s.addBytes(partName(storeFolder, number, ""), nil))
		}
		check(t, s.finish())
		if m, err := Receive(t.Context(), &stream, discarding{}, func(int64) {}); err != nil || len(m.Index) != 2 || m.Files != int64(files) {
			t.Errorf("%d files came as %+v: %v", files, m, err)
		}
	}
}
