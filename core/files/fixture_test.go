package files

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

const testPartBytes = 10

// fixture is a Service in one region, with a clock to step and channels that are only
// a set of the files in messages.
type fixture struct {
	*Service
	t      *testing.T
	folder string
	skew   atomic.Int64
	sent   sync.Map
	// onHasFile, if set, runs between that question's answer and its return.
	onHasFile func()
}

type oneRegion struct {
	peers.Peers
	registry store.Registry
	handlers *peers.Handlers
}

func (r oneRegion) Handle(name string, serve peers.Handler) { r.handlers.Handle(name, serve) }

func (r oneRegion) InRegion(ctx context.Context, _, name string, body []byte) ([]byte, error) {
	return r.handlers.Serve(ctx, name, body)
}

func (oneRegion) LocalRegion() string                                       { return "here" }
func (oneRegion) RegionOf(context.Context, store.ChannelID) (string, error) { return "here", nil }
func (r oneRegion) RegistryIn(string) store.Registry                        { return r.registry }

func (f *fixture) CheckFile(_ context.Context, _ channel.Caller, _, id string) error {
	if _, sent := f.sent.Load(id); !sent {
		return NotFound(id)
	}
	return nil
}

func (f *fixture) HasFile(_ context.Context, _ store.ChannelID, id string) (bool, error) {
	_, sent := f.sent.Load(id)
	if meanwhile := f.onHasFile; meanwhile != nil {
		f.onHasFile = nil
		meanwhile()
	}
	return sent, nil
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f, logger := &fixture{t: t, folder: t.TempDir()}, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	registry, err := pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: logger})
	check(t, err)
	t.Cleanup(func() { check(t, registry.Close()) })
	objects, err := objectstore.OpenFolder(f.folder)
	check(t, err)
	f.Service, err = New(Config{
		Objects: objects, Peers: oneRegion{registry: registry, handlers: new(peers.Handlers)}, Messages: f, MaxFileBytes: 100, MaxUnsentBytes: 250, Logger: logger,
		Now: func() time.Time { return time.Now().Add(time.Duration(f.skew.Load())) },
	})
	check(t, err)
	f.partBytes = testPartBytes
	return f
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantCode(t *testing.T, err error, code protocol.Code) {
	t.Helper()
	if !protocol.HasCode(err, code) {
		t.Fatalf("got %v, want %s", err, code)
	}
}

func caller(user string) channel.Caller {
	return channel.Caller{Identity: protocol.Identity{Workspace: "w", User: user}, Settings: new(protocol.DefaultSettings())}
}

var alice = caller("alice")

func (f *fixture) tryUpload(size int) (*protocol.File, error) {
	return f.Upload(f.t.Context(), alice, "name", -1, bytes.NewReader(make([]byte, size)))
}

func (f *fixture) upload(size int) string {
	f.t.Helper()
	uploaded, err := f.tryUpload(size)
	check(f.t, err)
	return uploaded.ID
}

func (f *fixture) claim(channelID string, ids ...string) error {
	_, err := f.Service.claim(f.t.Context(), alice, store.ChannelID{Workspace: alice.Workspace, ID: channelID}, ids)
	return err
}

func (f *fixture) send(channelID, id string) {
	f.t.Helper()
	check(f.t, f.claim(channelID, id))
	f.sent.Store(id, true)
}

func (f *fixture) reload(id string) *file {
	f.t.Helper()
	loaded, err := f.load(f.t.Context(), ref{alice.Workspace, id})
	check(f.t, err)
	return loaded
}

func (f *fixture) content(id string) string {
	f.t.Helper()
	loaded := f.reload(id)
	reader := f.open(f.t.Context(), loaded.ref, loaded.Parts)
	defer reader.Close()
	content, err := io.ReadAll(reader)
	check(f.t, err)
	return string(content)
}

func (f *fixture) wantObjects(want int) {
	f.t.Helper()
	got := 0
	check(f.t, filepath.WalkDir(f.folder, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			got++
		}
		return err
	}))
	if got != want {
		f.t.Fatalf("there are %d objects, want %d", got, want)
	}
}

// cleanAfter steps the clock, and cleans as several cores at once.
func (f *fixture) cleanAfter(d time.Duration, cores int) {
	f.t.Helper()
	f.skew.Add(int64(d))
	check(f.t, each(stripes*cores, func(i int) error { return f.cleanStripe(f.t.Context(), i/cores) }))
}
