package webhook

import (
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// commit adds an event to a workspace's channel a, and lets some time pass.
func (w *world) commit(workspace string, seq uint64, then time.Duration) {
	w.mu.Lock()
	w.commits = append(w.commits, shard.Stretch{Channel: store.ChannelID{Workspace: workspace, ID: "a"}, After: seq - 1, Through: seq})
	close(w.grown)
	w.grown = make(chan struct{})
	w.mu.Unlock()
	time.Sleep(then)
}

func (w *world) costs() (reads, saves int) {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.reads, w.saves
}

func TestIdleWebhooksCostOtherWorkspacesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const hooks, sends = 200, 50
		w, goroutines := newWorld(), runtime.NumGoroutine()
		s, leave := w.stay(t)
		for i := range hooks {
			s.learn(fmt.Sprint(i))
		}
		readsBefore, savesBefore := w.costs()
		for seq := range uint64(sends) {
			w.commit("other", seq+1, 10*time.Second)
		}
		reads, saves := w.costs()
		if reads, saves, more := reads-readsBefore, saves-savesBefore, runtime.NumGoroutine()-goroutines; reads > 2*sends || saves > sends/5 || more > hooks/10 {
			t.Errorf("%d idle webhooks took %d reads, %d saves and %d goroutines", hooks, reads, saves, more)
		}
		w.commit("", 1, time.Minute)
		if leave(); len(w.attempts) != hooks {
			t.Errorf("%d webhooks got their own workspace's event, want %d", len(w.attempts), hooks)
		}
	})
}

func TestWebhookRestsAndWakesWithoutLossOrRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld()
		s, leave := w.stay(t)
		s.learn("")
		var want, got []uint64
		for seq := range uint64(60) {
			want = append(want, seq+1)
			w.commit("other", seq+1, 0)
			w.commit("", seq+1, time.Duration(seq%5)*saveInterval/2)
		}
		leave()
		for _, a := range w.attempts {
			got = append(got, a.seq)
		}
		if !slices.Equal(got, want) {
			t.Errorf("it was sent %v", got)
		}
	})
}

func TestWhatWaitsOutlivesACrash(t *testing.T) {
	for _, failing := range []time.Duration{saveInterval / 2, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld("a")
			w.serve(t, time.Hour)
			w.refuse = func(protocol.Event) *http.Response { return &http.Response{StatusCode: http.StatusBadGateway} }
			s, leave := w.stay(t)
			s.learn("")
			w.commit("", 2, 0)
			w.commit("other", 1, failing)
			w.mu.Lock()
			atCrash := maps.Clone(w.saved)
			w.mu.Unlock()
			leave()
			w.saved, w.refuse = atCrash, nil
			if _, attempts := w.serve(t, time.Minute); !slices.Equal(taken(attempts), []string{"a2"}) {
				t.Errorf("after failing for %v, the next core sent %q", failing, taken(attempts))
			}
		})
	}
}

func TestWebhookThatACoreLearnsOfLateMissesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld("a")
		w.serve(t, time.Hour)
		s, leave := w.stay(t)
		w.commit("", 2, time.Hour)
		e := s.learn("")
		time.Sleep(time.Minute)
		s.mu.Lock()
		e.end()
		delete(s.endpoints, "")
		s.mu.Unlock()
		time.Sleep(2 * dispatchedInterval)
		if leave(); !slices.Equal(taken(w.attempts), []string{"a2"}) {
			t.Errorf("it was sent %q", taken(w.attempts))
		}
		if left := w.saved[s.newFollower(e, w, 0).checkpointName()]; left != 0 {
			t.Errorf("a deleted webhook left the checkpoint %d", left)
		}
	})
}
