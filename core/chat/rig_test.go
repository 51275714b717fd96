package chat

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/protocol"
)

// rig is a service on one shard, on a clock that moves only when everything waits.
type rig struct {
	*Service
	t      *testing.T
	disk   *pebblestore.Store
	shards *shard.Set
	skew   atomic.Int64
	// destroyed is what the sweep has had the copies destroy.
	destroyed copies
	files     memoryArchive
	policy    atomic.Pointer[policy.Policy]
}

type local struct {
	*shard.Set
	store.Store
}

func (l local) ChannelsOf(ctx context.Context, workspace, user string) (ids, missing []string, err error) {
	ids, err = l.Store.ChannelsOf(ctx, workspace, user)
	return ids, nil, err
}

func (l local) HistoryIn(string) store.Tiers                       { return l.Tiers() }
func (l local) RegistryIn(string) store.Registry                   { return l.Store }
func (local) Place(context.Context, store.ChannelID, string) error { return nil }

func (local) PublicChannels(context.Context, string, string, string, int) (ids, missing []string, err error) {
	return nil, nil, errors.ErrUnsupported
}

type copies struct {
	mu    sync.Mutex
	files []string
}

func (c *copies) Destroy(_ context.Context, _ store.ChannelID, doomed *store.Doomed) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.files = append(c.files, doomed.FileIds...)
	return nil
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, disk: must(pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler)}))(t)}
		r.start()
		defer func() { check(t, errors.Join(r.shards.Close(t.Context()), r.disk.Close())) }()
		test(r)
	})
}

func (r *rig) start() {
	logger := slog.New(slog.NewTextHandler(r.t.Output(), nil))
	r.shards = shard.NewSet(shard.Config{Store: r.disk, Archive: &r.files, Directory: new(directory.Directory), Load: new(overload.Gauge), Now: r.now, Logger: logger, ProjectDelay: time.Second}, 1)
	r.Service = &Service{
		Backend: local{Set: r.shards, Store: r.disk}, Load: r.shards.Load, Now: r.now, Logger: logger, People: oneDevice{}, Copies: []Copies{&r.destroyed},
		Policy: func(context.Context, string) (*policy.Policy, error) { return r.policy.Load(), nil },
		Go:     func(task func(context.Context)) { go task(r.t.Context()) },
	}
	r.shards.Followers = append(r.shards.Followers, r.Sweep)
	must(r.shards.Acquire(r.t.Context(), 0))(r.t)
}

func (r *rig) now() time.Time { return time.Now().Add(time.Duration(r.skew.Load())) }

// govern changes the workspace's policy.
func (r *rig) govern(edit func(*policy.Policy)) {
	p := new(*r.policy.Load().OrDefault())
	p.Revision++
	p.Loosened = p.Revision
	edit(p)
	r.policy.Store(p)
	check(r.t, r.shards.Adopt(r.t.Context(), 0, "w", p))
}

func (r *rig) restart() {
	check(r.t, r.shards.Close(r.t.Context()))
	r.start()
}

// pass lets time go by, and whatever that starts finish.
func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func as(user string) channel.Caller {
	return channel.Caller{Identity: protocol.Identity{Workspace: "w", User: user}, Settings: new(protocol.DefaultSettings())}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must returns a function that gives a call's result, and fails the test on its error.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}
