//go:build cluster

package rediscache

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/proto"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/deploy/process"
)

// watched counts the reads that find a channel in a store, and lets a test act in the middle of a call.
type watched struct {
	store.Store
	reads        atomic.Int64
	afterSeats   func()
	afterProject func() error
}

func (w *watched) Seats(ctx context.Context, shard int, workspace string, ids []string, user string) ([]store.Seat, error) {
	seats, err := w.Store.Seats(ctx, shard, workspace, ids, user)
	if slices.ContainsFunc(seats, func(seat store.Seat) bool { return seat.Head != nil }) {
		w.reads.Add(1)
	}
	if act := w.afterSeats; act != nil {
		w.afterSeats = nil
		act()
	}
	return seats, err
}

func (w *watched) Project(ctx context.Context, shard int, p *store.Projection) error {
	err := w.Store.Project(ctx, shard, p)
	if act := w.afterProject; act != nil && err == nil {
		w.afterProject = nil
		return act()
	}
	return err
}

// fixture is the owner of shard 0, whose channels are in the workspace "w".
type fixture struct {
	t        *testing.T
	cache    *Store
	inner    *watched
	position uint64
}

func newFixture(t *testing.T, config Config) *fixture {
	disk, err := pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	f := &fixture{t: t, inner: &watched{Store: disk}}
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	f.cache, err = Wrap(f.inner, config)
	check(t, err)
	t.Cleanup(func() {
		check(t, f.cache.Close())
		check(t, disk.Close())
	})
	f.takeOver(f.cache)
	f.project(f.cache, "general", joins("alice"))
	return f
}

func joins(user string) *store.Member  { return &store.Member{UserId: user} }
func leaves(user string) *store.Member { return &store.Member{UserId: user, Removed: true} }

func (f *fixture) takeOver(owner store.Store) {
	f.t.Helper()
	f.position++
	check(f.t, owner.Takeover(f.t.Context(), 0, f.position, fmt.Append(nil, f.position)))
}

// commit moves a channel's head and changes one member.
func (f *fixture) commit(channel string, member *store.Member) *store.Projection {
	f.t.Helper()
	f.position++
	check(f.t, f.inner.Append(f.t.Context(), 0, f.position, fmt.Append(nil, f.position)))
	member.ReadSeq = f.position
	p := new(store.Projection)
	p.Add(f.position, &store.Commit{Time: int64(f.position), Changes: []*store.Change{{
		Workspace: "w", ChannelId: channel, Head: &store.Head{Seq: f.position}, Info: &store.Info{Name: channel}, Members: []*store.Member{member},
	}}})
	return p
}

func (f *fixture) project(owner store.Store, channel string, member *store.Member) {
	f.t.Helper()
	check(f.t, owner.Project(f.t.Context(), 0, f.commit(channel, member)))
}

// wantFresh compares the cache's answer with the store's, and reports whether Redis gave every channel that exists.
func (f *fixture) wantFresh(user string) (warm bool) {
	f.t.Helper()
	ids, before := []string{"general", "random", "missing"}, f.inner.reads.Load()
	got, err := f.cache.Seats(f.t.Context(), 0, "w", ids, user)
	check(f.t, err)
	want, err := f.inner.Store.Seats(f.t.Context(), 0, "w", ids, user)
	check(f.t, err)
	for i := range ids {
		if !proto.Equal(got[i].Head, want[i].Head) || !proto.Equal(got[i].Info, want[i].Info) || !proto.Equal(got[i].Member, want[i].Member) {
			f.t.Fatalf("the seat of %s in %s = %v, want %v", user, ids[i], got[i], want[i])
		}
	}
	return f.inner.reads.Load() == before
}

// warm reads until the cache answers, and wants every answer on the way to be fresh.
func (f *fixture) warm(user string) {
	f.t.Helper()
	eventually(f.t, "the cache answers", func() bool { return f.wantFresh(user) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := process.Poll(ctx, func() (bool, error) { return holds(), nil }); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

// operator returns a connection for doing things to a server behind the cache's back.
func operator(t *testing.T, address string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: address})
	t.Cleanup(func() { check(t, client.Close()) })
	return client
}
