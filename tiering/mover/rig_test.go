package mover

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/parquet-go/parquet-go"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

const (
	day   = 24 * time.Hour
	month = 31 * day
)

// rig is an embedded core and one of its workspaces, on a clock that moves only when
// everything waits, or when it is stepped.
type rig struct {
	*region.Region
	t         *testing.T
	bucket    *bucket
	skew      *atomic.Int64
	workspace string
}

func withRig(t *testing.T, test func(*rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		logger := slog.New(slog.DiscardHandler)
		r := &rig{t: t, bucket: &bucket{content: map[string][]byte{}, classes: map[string]string{}}, skew: new(atomic.Int64), workspace: "w"}
		disk := must(pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: logger}))(t)
		now := func() time.Time { return time.Now().Add(time.Duration(r.skew.Load())) }
		running := must(core.Open(t.Context(), core.Config{Store: disk, Archive: parquetv1.NewArchive(r.bucket, 0, logger), Shards: 2, Now: now, Logger: logger}))(t)
		defer func() { check(t, errors.Join(running.Close(t.Context()), disk.Close())) }()
		r.Region = new(*running.Region())
		r.Objects = r.bucket
		test(r)
	})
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

// bucket is object storage in memory.
type bucket struct {
	objectstore.Store
	down atomic.Bool

	mu      sync.Mutex
	content map[string][]byte
	classes map[string]string
}

var errDown = errors.New("it is down")

func (b *bucket) do(change func() error) error {
	if b.down.Load() {
		return errDown
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return change()
}

func (b *bucket) Put(_ context.Context, key string, from io.Reader) (int64, error) {
	content, err := io.ReadAll(from)
	return int64(len(content)), b.do(func() error {
		b.content[key] = content
		return err
	})
}

func (b *bucket) Read(_ context.Context, key string, offset, length int64) (body io.ReadCloser, err error) {
	err = b.do(func() error {
		if body = io.NopCloser(io.NewSectionReader(bytes.NewReader(b.content[key]), offset, length)); b.content[key] == nil {
			return objectstore.ErrNotFound
		}
		return nil
	})
	return body, err
}

func (b *bucket) Delete(_ context.Context, key string) error {
	return b.do(func() error {
		delete(b.content, key)
		return nil
	})
}

func (b *bucket) SetClass(_ context.Context, key, class string) error {
	return b.do(func() error {
		b.classes[key] = class
		return nil
	})
}

// objects returns the workspace's, by key.
func (r *rig) objects(extension string) map[string][]byte {
	r.bucket.mu.Lock()
	defer r.bucket.mu.Unlock()
	found := maps.Clone(r.bucket.content)
	maps.DeleteFunc(found, func(key string, _ []byte) bool {
		return !strings.HasPrefix(key, parquetv1.Prefix(r.workspace)) || !strings.HasSuffix(key, extension)
	})
	return found
}

func (r *rig) files() []string { return slices.Sorted(maps.Keys(r.objects(".parquet"))) }

func (r *rig) step(by time.Duration) { r.skew.Add(int64(by)) }

func (r *rig) caller() channel.Caller {
	return channel.Caller{Identity: protocol.Identity{Workspace: r.workspace, User: "alice", Role: protocol.RoleServer}, Settings: new(protocol.DefaultSettings())}
}

func (r *rig) create(request protocol.CreateChannelRequest) {
	r.t.Helper()
	if request.Members = []string{"alice", "bob"}; request.Kind == "" {
		request.Kind = protocol.KindPrivate
	}
	_, _, err := r.Chat.CreateChannel(r.t.Context(), r.caller(), &request)
	check(r.t, err)
}

// say sends a message, in a channel that it creates if need be.
func (r *rig) say(id, text string) *protocol.Sent {
	r.t.Helper()
	if r.view(id).Info == nil {
		r.create(protocol.CreateChannelRequest{ID: id})
	}
	return must(r.Chat.Send(r.t.Context(), r.caller(), &protocol.SendRequest{ChannelID: id, Text: text}))(r.t)
}

func (r *rig) await(start func(shard.Replier) error) {
	r.t.Helper()
	must(chat.Await(r.t.Context(), start))(r.t)
}

func (r *rig) view(id string) *channel.View {
	r.t.Helper()
	return must(r.Views(r.t.Context(), r.workspace, []string{id}))(r.t)[0]
}

// erase deletes a message, and erases its event.
func (r *rig) erase(sent *protocol.Sent) {
	r.t.Helper()
	ctx := r.t.Context()
	r.await(func(to shard.Replier) error {
		return r.Chat.StartDelete(r.caller(), protocol.MessageRef{ChannelID: sent.ChannelID, TS: sent.TS}, to)
	})
	check(r.t, chat.Persist(ctx, func() error {
		view := r.view(sent.ChannelID)
		events := must(r.Chat.History(view).EventsAt(ctx, []uint64{sent.Seq}))(r.t)
		_, err := r.Chat.Scrub(ctx, view, must(r.Chat.PolicyOf(ctx, r.workspace))(r.t), policy.Erased, events)
		return err
	}))
}

func (r *rig) setPolicy(edit func(*policy.Policy)) {
	r.t.Helper()
	w := must(r.Workspaces.Get(r.t.Context(), r.workspace))(r.t)
	must(r.ChangePolicy(r.t.Context(), w, func(p *policy.Policy) (bool, error) {
		edit(p)
		return true, nil
	}))(r.t)
}

func after(d time.Duration) *protocol.Duration { return new(protocol.Duration(d)) }

func (r *rig) pass() protocol.TieringCounts {
	r.t.Helper()
	return must(New(r.Region, "steady", Config{}).Pass(r.t.Context(), r.workspace, nil))(r.t)
}

// wantTexts checks the messages that a member reads, oldest first.
func (r *rig) wantTexts(id string, want ...string) {
	r.t.Helper()
	var got []string
	for _, message := range slices.Backward(must(r.Chat.Messages(r.t.Context(), r.caller(), id, chat.Window{}, chat.Page{Limit: protocol.MaxPageItems}))(r.t).Messages) {
		got = append(got, message.Text)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("in workspace %s, %s has %.200q, want %.200q", r.workspace, id, got, want)
	}
}

// row is an event as a direct reader of the files has it.
type row struct {
	ChannelID string `parquet:"channel_id"`
	Seq       int64  `parquet:"seq"`
	Text      string `parquet:"text,optional"`
}

func (r *rig) rows() (rows []row) {
	r.t.Helper()
	for _, content := range r.objects(".parquet") {
		rows = append(rows, must(parquet.Read[row](bytes.NewReader(content), int64(len(content))))(r.t)...)
	}
	return rows
}

func (r *rig) holdsText(text string) bool {
	return slices.ContainsFunc(r.rows(), func(found row) bool { return found.Text == text })
}

// wantTidy checks that the files hold each cold event once and nothing else, that the hot store
// holds none of them, and that the workspace's usage adds up.
func (r *rig) wantTidy() {
	r.t.Helper()
	ctx, want, usage := r.t.Context(), map[row]int{}, new(store.Usage)
	check(r.t, r.Flush(ctx))
	var ids []string
	check(r.t, r.EachChannels(ctx, r.workspace, func(some []string) error {
		ids = append(ids, some...)
		return nil
	}))
	for _, id := range ids {
		view := r.view(id)
		for left := (store.Range{From: 1, Through: view.Head.Seq, Limit: math.MaxInt, MaxBytes: math.MaxInt}); !left.Done(); {
			for _, event := range must(r.Chat.History(view).Stored(ctx, &left))(r.t) {
				if event.Seq > view.Marks.ColdThrough() {
					usage.CountHot(event, 1)
					continue
				}
				if want[row{id, int64(event.Seq), event.Text}] = 1; event.IsPost() {
					usage.ColdMessages++
				}
				if hot := must(r.Store.EventsAt(ctx, view.ID, event.Bucket, []uint64{event.Seq}))(r.t); len(hot) > 0 {
					r.t.Fatalf("in workspace %s, seq %d of %s is both cold and hot", r.workspace, event.Seq, id)
				}
			}
		}
	}
	got := map[row]int{}
	for _, found := range r.rows() {
		got[found]++
	}
	if !maps.Equal(got, want) || len(r.objects(".json")) != len(r.files()) {
		r.t.Fatalf("in workspace %s, %d files with %d manifests hold\n%.900s, want\n%.900s", r.workspace, len(r.files()), len(r.objects(".json")), fmt.Sprint(got), fmt.Sprint(want))
	}
	for _, content := range r.objects(".parquet") {
		usage.ColdBytes += int64(len(content))
	}
	counted := must(r.Usage(ctx, r.workspace, []string{r.Name}))(r.t)[r.Name]
	if counted.BackdatedAt, counted.Destructions = 0, 0; !bytes.Equal(store.Encode(counted), store.Encode(usage)) {
		r.t.Fatalf("the usage of workspace %s is %v, want %v", r.workspace, counted, usage)
	}
}
