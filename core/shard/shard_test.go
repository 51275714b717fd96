package shard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/protocol"
)

// gate holds up the calls that pass it while it is shut.
type gate struct {
	mu     sync.Mutex
	opened chan struct{}
}

func (g *gate) shut() (open func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.opened = make(chan struct{})
	return sync.OnceFunc(func() { close(g.opened) })
}

func (g *gate) pass() {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if opened != nil {
		<-opened
	}
}

// watchedStore counts a real store's calls, and can delay them or lose their answers.
type watchedStore struct {
	store.Store
	appends, loads, keyReads atomic.Int64
	lostAnswers              atomic.Int64 // appends that will land and then report an error
	appending, projecting    gate
}

func (w *watchedStore) Append(ctx context.Context, shard int, position uint64, record []byte) error {
	w.appends.Add(1)
	w.appending.pass()
	err := w.Store.Append(ctx, shard, position, record)
	if err == nil && w.lostAnswers.Add(-1) >= 0 {
		return errors.New("timed out")
	}
	return err
}

func (w *watchedStore) Project(ctx context.Context, shard int, p *store.Projection) error {
	w.projecting.pass()
	return w.Store.Project(ctx, shard, p)
}

func (w *watchedStore) Members(ctx context.Context, id store.ChannelID, after string, limit int) ([]*store.Member, error) {
	w.loads.Add(1)
	return w.Store.Members(ctx, id, after, limit)
}

func (w *watchedStore) FindKey(ctx context.Context, id store.ChannelID, day store.Day, key store.KeyDigest) (*store.Keyed, error) {
	w.keyReads.Add(1)
	return w.Store.FindKey(ctx, id, day, key)
}

// rig is one shard that holds the channels "a" and "b", on a clock that moves only
// when everything waits.
type rig struct {
	*Set
	t                 *testing.T
	store             *watchedStore
	ended             <-chan struct{}
	unannounced, skew atomic.Int64
}

const projectDelay = time.Second

var backend = channel.Caller{Identity: protocol.Identity{Workspace: "w", User: "backend", Role: protocol.RoleServer}, Settings: new(protocol.Settings)}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		backing, err := pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler)})
		check(t, err)
		t.Cleanup(func() { check(t, backing.Close()) })
		r := openRig(t, &watchedStore{Store: backing})
		for _, id := range []string{"a", "b"} {
			create, err := channel.NewCreate(backend, &protocol.CreateChannelRequest{Kind: protocol.KindPrivate})
			check(t, err)
			r.wantSeq(r.submit(id, create), 1)
		}
		test(r)
	})
}

func openRig(t *testing.T, s *watchedStore) *rig {
	set := NewSet(Config{Store: s, Directory: new(directory.Directory), Load: new(overload.Gauge), Now: time.Now, Logger: slog.New(slog.DiscardHandler), ProjectDelay: projectDelay}, 1)
	r := &rig{Set: set, t: t, store: s}
	set.Now = func() time.Time { return time.Now().Add(time.Duration(r.skew.Load())) }
	set.OnUnannounced = func() { r.unannounced.Add(1) }
	var err error
	r.ended, err = set.Acquire(t.Context(), 0)
	check(t, err)
	t.Cleanup(func() { check(t, set.Close(context.WithoutCancel(t.Context()))) })
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) submit(id string, command channel.Command) Waiter {
	w := NewWaiter()
	if err := r.Submit(&Request{Channel: store.ChannelID{Workspace: "w", ID: id}, Command: command, Replier: w}); err != nil {
		w.Reply(nil, channel.Result{}, err)
	}
	return w
}

func (r *rig) post(id, key, text string) Waiter {
	return r.submit(id, &channel.Post{Caller: backend, Request: &protocol.SendRequest{Text: text, IdempotencyKey: key}})
}

func (r *rig) wantSeq(w Waiter, seq uint64) {
	r.t.Helper()
	if result, err := w.Wait(r.t.Context()); err != nil || result.Seq != seq {
		r.t.Fatalf("got seq %d, %v; want seq %d", result.Seq, err, seq)
	}
}

func (r *rig) wantRefusal(w Waiter, code protocol.Code) {
	r.t.Helper()
	if result, err := w.Wait(r.t.Context()); !protocol.HasCode(err, code) {
		r.t.Fatalf("got seq %d, %v; want %s", result.Seq, err, code)
	}
}

func (r *rig) wantUnanswered(w Waiter) {
	r.t.Helper()
	if synctest.Wait(); len(w) > 0 {
		r.t.Fatalf("answered too early: %+v", <-w)
	}
}

// elapse moves the bubble's clock; no real time passes.
func elapse(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func TestWhatArrivesDuringACommitSharesTheNext(t *testing.T) {
	withRig(t, func(r *rig) {
		open := r.store.appending.shut()
		before := r.store.appends.Load()
		first := r.post("a", "0", "x")
		r.wantUnanswered(first)
		var rest []Waiter
		for i := range 100 {
			rest = append(rest, r.post("b", fmt.Sprint(i/2), "x")) // each is sent twice
		}
		r.wantUnanswered(rest[1])
		open()
		r.wantSeq(first, 2)
		for i, w := range rest {
			r.wantSeq(w, uint64(2+i/2))
		}
		if appends := r.store.appends.Load() - before; appends != 2 {
			t.Errorf("%d commits, want 2", appends)
		}
	})
}

func TestCommitWithALostAnswerIsResent(t *testing.T) {
	withRig(t, func(r *rig) {
		r.store.lostAnswers.Store(3)
		r.wantSeq(r.post("a", "", "x"), 2)
		r.wantSeq(r.post("a", "", "x"), 3)
	})
}

func TestOverdueCommitIsRefusedAndFoundByARetry(t *testing.T) {
	withRig(t, func(r *rig) {
		open := r.store.appending.shut()
		r.wantRefusal(r.post("a", "k", "x"), protocol.CodeUnavailable)
		r.wantRefusal(r.post("b", "", "x"), protocol.CodeUnavailable)
		if views, err := r.Views(r.t.Context(), "w", []string{"a"}, channel.Query{}); err == nil {
			t.Errorf("an uncommitted head was shown: %v", views[0].Head)
		}
		open()
		synctest.Wait()
		r.wantSeq(r.post("a", "k", "x"), 2)
		r.wantSeq(r.post("b", "", "x"), 2)
	})
}

func TestOwnerThatLostItsJournalAcknowledgesNothing(t *testing.T) {
	withRig(t, func(old *rig) {
		successor := openRig(old.t, old.store)
		successor.wantSeq(successor.post("a", "", "new owner"), 2)
		elapse(2 * projectDelay) // the row that fences the old owner is trimmed
		old.wantRefusal(old.post("a", "", "old owner"), protocol.CodeUnavailable)
		old.wantRefusal(old.post("b", "", "old owner"), protocol.CodeUnavailable)
		successor.wantSeq(successor.post("a", "", "new owner"), 3)
	})
}

func TestReplacedOwnerAnswersNothingFromMemory(t *testing.T) {
	for name, ask := range map[string]func(*rig) error{
		"a read": func(old *rig) error {
			_, err := old.Views(old.t.Context(), "w", []string{"a"}, channel.Query{})
			return err
		},
		"a repeated send": func(old *rig) error {
			_, err := old.post("a", "k", "x").Wait(old.t.Context())
			return err
		},
	} {
		withRig(t, func(old *rig) {
			old.wantSeq(old.post("a", "k", "x"), 2)
			openRig(old.t, old.store)
			if err := ask(old); !errors.Is(err, ErrNotOwner) {
				t.Errorf("%s gave %v, want ErrNotOwner", name, err)
			}
			<-old.ended
		})
	}
}

func TestRetryForgetsWhatALostCommitHeld(t *testing.T) {
	withRig(t, func(old *rig) {
		post := func() *channel.Post {
			return &channel.Post{Caller: backend, Request: &protocol.SendRequest{Text: "x", IdempotencyKey: "k"}}
		}
		successor, repeat := openRig(old.t, old.store), post()
		successor.wantSeq(successor.post("a", "other", "x"), 2)
		id, first, second := store.ChannelID{Workspace: "w", ID: "a"}, NewWaiter(), NewWaiter()
		check(t, old.Submit(&Request{Channel: id, Command: post(), Replier: first}, &Request{Channel: id, Command: repeat, Replier: second}))
		old.wantRefusal(second, protocol.CodeUnavailable)
		successor.wantSeq(successor.submit("a", repeat), 3)
	})
}

func TestRepeatedJoinDoesNotUndoALaterRemoval(t *testing.T) {
	withRig(t, func(r *rig) {
		join := channel.NewAddMembers(backend, []string{"bob"})[0]
		join.RelayKey = "once"
		r.wantSeq(r.submit("a", join), 2)
		r.wantSeq(r.submit("a", &channel.RemoveMember{Caller: backend, Target: "bob"}), 3)
		successor := openRig(r.t, r.store)
		successor.wantSeq(successor.submit("a", join), 2)
		views, err := successor.Views(r.t.Context(), "w", []string{"a"}, channel.Query{User: "bob"})
		if err != nil || views[0].Member != nil {
			t.Errorf("bob's seat is %v, %v", views[0].Member, err)
		}
	})
}

func TestReleaseFinishesWhatIsDecided(t *testing.T) {
	withRig(t, func(r *rig) {
		open := r.store.appending.shut()
		join := r.submit("a", channel.NewAddMembers(backend, []string{"bob"})[0])
		r.wantUnanswered(join)
		undecided := r.post("b", "", "x")
		r.Release(0)
		r.wantRefusal(undecided, protocol.CodeUnavailable)
		open()
		r.wantSeq(join, 2)
		if <-r.ended; r.unannounced.Load() != 0 {
			t.Error("a clean release asked for a resync")
		}
	})
}

func TestReleaseWithAnUnknownOutcomeIsReported(t *testing.T) {
	withRig(t, func(r *rig) {
		r.store.lostAnswers.Store(1000)
		unknown := r.post("a", "k", "x")
		r.wantUnanswered(unknown)
		r.Release(0)
		r.wantRefusal(unknown, protocol.CodeUnavailable)
		if <-r.ended; r.unannounced.Load() != 1 {
			t.Error("nobody was told of a commit that was never fanned out")
		}
		r.store.lostAnswers.Store(0)
		successor := openRig(r.t, r.store)
		successor.wantSeq(successor.post("a", "k", "x"), 2)
	})
}

func TestChangeOfMembersWaitsForItsProjectionAlone(t *testing.T) {
	withRig(t, func(r *rig) {
		open := r.store.projecting.shut()
		defer open()
		join := r.submit("a", channel.NewAddMembers(backend, []string{"bob"})[0])
		behind := r.post("a", "", "x")
		r.wantSeq(r.post("b", "", "x"), 2)
		r.wantUnanswered(join)
		r.wantUnanswered(behind)
		open()
		r.wantSeq(join, 2)
		r.wantSeq(behind, 3)
	})
}

func TestSendersWaitForHistoryAndThenAreRefused(t *testing.T) {
	withRig(t, func(r *rig) {
		open := r.store.projecting.shut()
		defer open()
		text := strings.Repeat("x", batchBytes)
		seq := uint64(1)
		for range maxBacklogBytes / batchBytes {
			seq++
			r.wantSeq(r.post("a", "", text), seq)
		}
		var waiting []Waiter
		for range overload.Commands / batchBytes {
			waiting = append(waiting, r.post("a", "", text))
		}
		r.wantUnanswered(waiting[0])
		r.wantRefusal(r.post("a", "", "x"), protocol.CodeOverloaded)
		r.wantRefusal(waiting[0], protocol.CodeUnavailable)
		synctest.Wait()
		slowed := r.post("a", "", "x")
		r.wantUnanswered(slowed)
		open()
		r.wantSeq(slowed, seq+1)
	})
}

func TestFreshKeysCostNoReadAndIdleChannelsLeaveMemory(t *testing.T) {
	withRig(t, func(r *rig) {
		const keys = 3000
		sendAll := func() {
			var sends []Waiter
			for i := range keys {
				sends = append(sends, r.post("a", fmt.Sprint(i), "x"))
			}
			for i, w := range sends {
				r.wantSeq(w, uint64(i+2))
			}
		}
		sendAll()
		if reads, loads := r.store.keyReads.Load(), r.store.loads.Load(); reads > keys/100 || loads != 0 {
			t.Errorf("%d fresh keys cost %d reads and %d loads", keys, reads, loads)
		}
		elapse(2 * projectDelay)
		sendAll()
		elapse(2 * idleTicks * tickInterval)
		sendAll()
		if loads := r.store.loads.Load(); loads != 1 {
			t.Errorf("%d loads after the channel was idle, want 1", loads)
		}
	})
}

func TestAnImportLeavesNothingInMemory(t *testing.T) {
	withRig(t, func(r *rig) {
		t, users := r.t, make([]string, 500)
		for i := range users {
			users[i] = fmt.Sprint("user", i)
		}
		command := &channel.Import{
			Caller: channel.System("w"), Source: "old", Info: &store.Info{Kind: string(protocol.KindPublic), CreatedTs: 1},
			Entries: []channel.ImportEntry{{Act: channel.ImportJoin, Users: users}},
		}
		_, err := r.submit("old", command).Wait(t.Context())
		check(t, err)
		id := store.ChannelID{Workspace: "w", ID: "old"}
		s, err := r.shardOf(id)
		check(t, err)
		onLoop := func(look func(*resident)) {
			done := make(chan struct{})
			s.inbox.complete(func() {
				defer close(done)
				look(s.channels[id])
			})
			<-done
		}
		onLoop(func(ch *resident) {
			if bytes := ch.Facts.Bytes(); bytes > restingFactBytes {
				t.Errorf("the channel keeps %d bytes of facts", bytes)
			}
		})
		elapse(3 * visitTicks * tickInterval)
		onLoop(func(ch *resident) {
			if ch != nil {
				t.Error("the channel is still in memory")
			}
		})
	})
}

func TestNewerCommitIsRefused(t *testing.T) {
	record, err := (&store.Commit{Version: store.FormatVersion + 1}).MarshalVT()
	check(t, err)
	if _, err := decodeCommits(1, [][]byte{record}); !errors.Is(err, store.ErrNewerFormat) {
		t.Errorf("merge = %v, want ErrNewerFormat", err)
	}
}

// A changed hash would look for a channel's latest commits in the wrong journal.
func TestShardOfAChannelNeverChanges(t *testing.T) {
	for id, want := range map[store.ChannelID]int{{Workspace: "default", ID: "general"}: 148, {Workspace: "acme", ID: "c1"}: 184} {
		if got := id.Shard(256); got != want {
			t.Errorf("%v is in shard %d, want %d", id, got, want)
		}
	}
}
