package jobs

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

	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

// node reaches one region's registry, until it is cut off.
type node struct {
	peers.Peers
	store.Registry
	cut   atomic.Bool
	delay atomic.Int64 // of each swap, as a time.Duration
}

func (n *node) LocalRegion() string              { return "eu" }
func (n *node) RegistryIn(string) store.Registry { return n }

func (n *node) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	if n.cut.Load() {
		return nil, errors.New("cut off")
	}
	if delay := time.Duration(n.delay.Load()); delay > 0 {
		if retry.Sleep(ctx, delay, nil); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return n.Registry.Swap(ctx, name, old, value)
}

type rig struct {
	*Queue
	t       *testing.T
	disk    *pebblestore.Store
	workers sync.WaitGroup
	ctx     context.Context
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		disk, err := pebblestore.Open("store", pebblestore.Options{FS: vfs.NewMem(), Logger: slog.New(slog.DiscardHandler)})
		r := &rig{Queue: &Queue{Peers: &node{Registry: disk}, Now: time.Now}, t: t, disk: disk}
		r.check(err)
		var cancel context.CancelFunc
		r.ctx, cancel = context.WithCancel(t.Context())
		defer func() {
			cancel()
			r.workers.Wait()
			r.check(disk.Close())
		}()
		test(r)
	})
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) work(name string, handle Handler) *node {
	n := &node{Registry: r.disk}
	w := &Worker{Queue: &Queue{Peers: n, Now: time.Now}, Kind: "test", Name: name, Handle: handle, Logger: slog.New(slog.DiscardHandler)}
	r.workers.Go(func() { w.Run(r.ctx) })
	return n
}

func (r *rig) submit() string {
	parts, err := r.Submit(r.ctx, Submission{Workspace: "w", Kind: "test", Regions: []string{"eu"}, Request: 1})
	r.check(err)
	return parts[0].ID
}

// want lets time pass, and returns the job, which must then be in a state.
func (r *rig) want(id string, after time.Duration, state protocol.JobState) Parts {
	r.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	parts, err := r.Get(r.ctx, "w", "test", []string{"eu"}, id)
	if r.check(err); parts.Job().State != state {
		r.t.Fatalf("the job is %+v, want it %s", parts.Job(), state)
	}
	return parts
}

// hang stores a checkpoint, and goes no further.
func hang(ctx context.Context, run *Run) (any, error) {
	err := run.Save(ctx, "half")
	<-ctx.Done()
	return nil, errors.Join(err, ctx.Err())
}

func finish(_ context.Context, run *Run) (any, error) { return Decode[string](run.Checkpoint) }

func TestSlowStoreDoesNotRunAFinishedJobAgain(t *testing.T) {
	withRig(t, func(r *rig) {
		var runs atomic.Int32
		slow := r.work("only", func(context.Context, *Run) (any, error) { return runs.Add(1), nil })
		slow.delay.Store(int64(2 * stopTimeout))
		if r.want(r.submit(), time.Minute, protocol.JobDone); runs.Load() != 1 {
			t.Errorf("the job ran %d times", runs.Load())
		}
	})
}

func TestSilentWorkersJobIsTakenUpFromItsCheckpoint(t *testing.T) {
	for name, wait := range map[string]time.Duration{"first": time.Second, "other": leaseTime + 2*time.Second} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				first, id := r.work("first", hang), r.submit()
				r.want(id, time.Second, protocol.JobRunning)
				if r.work("other", finish); name == "first" {
					first.cut.Store(true)
					r.work("first", finish)
				} else {
					r.want(id, 3*leaseTime, protocol.JobRunning)
					first.cut.Store(true)
				}
				r.want(id, wait, protocol.JobDone)
				first.cut.Store(false)
				if parts := r.want(id, time.Minute, protocol.JobDone); string(parts[0].Result) != `"half"` {
					t.Errorf("the result is %s", parts[0].Result)
				}
				if listed, err := r.disk.List(r.ctx, store.RecordName{Group: activeName("test", "", "").Group}, 9); len(listed) > 0 || err != nil {
					t.Errorf("workers still look at %v, %v", listed, err)
				}
			})
		})
	}
}

func TestCancellingStopsTheHandlerAndFreesTheWorker(t *testing.T) {
	withRig(t, func(r *rig) {
		r.work("", hang)
		first := r.submit()
		parts := r.want(first, time.Second, protocol.JobRunning)
		second := r.submit()
		r.want(second, time.Second, protocol.JobQueued)
		r.check(r.Cancel(r.ctx, parts))
		r.want(second, 2*time.Second, protocol.JobRunning)
		r.want(first, 0, protocol.JobCancelled)
		if jobs, err := r.List(r.ctx, "w", "test", []string{"eu"}, "", 9); err != nil || len(jobs) != 2 || jobs[0][0].ID != second {
			t.Errorf("the list is %v, %v; want the newest first", jobs, err)
		}
	})
}

func TestFailuresAreRetriedOnlyWhileThatCanHelp(t *testing.T) {
	for _, tt := range []struct {
		err   error
		state protocol.JobState
		calls int64
	}{
		{protocol.Errorf(protocol.CodeUnavailable, "away"), protocol.JobFailed, attempts},
		{protocol.Errorf(protocol.CodeColdDamaged, "gone"), protocol.JobFailed, 1},
		{ErrDeferred, protocol.JobDeferred, 1},
	} {
		withRig(t, func(r *rig) {
			var calls atomic.Int64
			r.work("", func(context.Context, *Run) (any, error) {
				if calls.Add(1) > tt.calls {
					return "resumed", nil
				}
				return nil, tt.err
			})
			id := r.submit()
			r.check(r.Resume(r.ctx, r.want(id, time.Minute, tt.state)))
			if r.want(id, time.Second, protocol.JobDone); calls.Load() != tt.calls+1 {
				t.Errorf("after %v the handler ran %d times in all", tt.err, calls.Load())
			}
		})
	}
}
