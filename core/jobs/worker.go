package jobs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	pollInterval = 500 * time.Millisecond
	// A holder stores its progress every beatInterval. Another worker takes over once it
	// has seen no change for leaseTime, so no two clocks are compared.
	beatInterval, leaseTime = 500 * time.Millisecond, 15 * time.Second
	// A handler that fails in a way that may pass is run up to attempts times in a row
	// without a new checkpoint.
	attempts, firstPause, longestPause = 6, 250 * time.Millisecond, 4 * time.Second
	listPage                           = 1000
	stopTimeout                        = 2 * time.Second
)

var (
	// ErrDeferred from a handler stores its result and leaves the part [protocol.JobDeferred].
	ErrDeferred = errors.New("the rest of the job must wait")
	errLost     = errors.New("the job was cancelled, or taken over")
)

// Handler does a part, from its checkpoint if it has one. The result is stored even with an
// error. An error that is not a *protocol.Error is logged, and shown without its text.
type Handler func(ctx context.Context, run *Run) (result any, err error)

// Worker runs the local region's parts of one kind.
type Worker struct {
	Queue  *Queue
	Kind   Kind
	Handle Handler
	// Parallel is how many it runs at once; zero is one.
	Parallel int
	// Name, if set, is the same after a restart and no other worker's, so that the worker
	// takes its own parts up again without waiting.
	Name   string
	Logger *slog.Logger

	holder   string
	outcomes telemetry.Outcomes
	registry store.Registry
	running  sync.Map // by active name
	ended    chan struct{}
	watched  map[string]sighting
}

// sighting is when another's part was first seen with some number of beats.
type sighting struct {
	beats uint64
	since time.Time
}

// Run works until ctx ends.
func (w *Worker) Run(ctx context.Context) {
	w.holder, w.registry, w.ended = w.Name+"/"+rand.Text(), w.Queue.Peers.RegistryIn(w.Queue.Peers.LocalRegion()), make(chan struct{}, 1)
	w.outcomes = w.Queue.Telemetry.OutcomesOf("jobs_total", "Parts of jobs that this node ran to their end.", telemetry.Labels{"kind": string(w.Kind)})
	var runs sync.WaitGroup
	defer runs.Wait()
	slots := make(chan struct{}, max(w.Parallel, 1))
	for ctx.Err() == nil {
		queued := w.Queue.queued.Next()
		if err := w.poll(ctx, &runs, slots); err != nil && ctx.Err() == nil {
			w.Logger.Debug("cannot look for jobs", "kind", w.Kind, "error", err)
		}
		select {
		case <-time.After(pollInterval):
		case <-queued:
		case <-w.ended:
		case <-ctx.Done():
		}
	}
}

func (w *Worker) poll(ctx context.Context, runs *sync.WaitGroup, slots chan struct{}) error {
	entries, failure := w.registry.List(ctx, store.RecordName{Group: activeName(w.Kind, "", "").Group}, listPage)
	watched := w.watched
	w.watched = make(map[string]sighting)
	// From the end, since within a workspace that is oldest first.
	for i := len(entries) - 1; i >= 0 && len(slots) < cap(slots); i-- {
		name := string(entries[i].Name)
		if _, own := w.running.Load(name); own {
			continue
		}
		part, err := w.claim(ctx, entries[i], watched[name])
		if failure = cmp.Or(failure, err); part == nil {
			continue
		}
		slots <- struct{}{}
		w.running.Store(name, true)
		runs.Go(func() {
			w.run(ctx, part)
			w.running.Delete(name)
			<-slots
			wake.Poke(w.ended)
		})
	}
	return failure
}

// claim returns a listed part if this worker now holds it.
func (w *Worker) claim(ctx context.Context, listed *store.Entry, seen sighting) (*Part, error) {
	workspace, id, _ := strings.Cut(string(listed.Name), "\n")
	stored, err := w.registry.Get(ctx, partName(workspace, w.Kind, id))
	part := new(Part)
	if err == nil && stored != nil {
		part, err = decode(stored)
	}
	if err != nil {
		return nil, err
	}
	if seen.since.IsZero() || seen.beats != part.Beats {
		seen = sighting{part.Beats, time.Now()}
	}
	w.watched[string(listed.Name)] = seen
	lapsed := time.Since(seen.since) > leaseTime
	if !part.State.Active() {
		// It may be about to be queued, by one who will not live to list it again.
		if lapsed || part.Holder == w.holder {
			_, err = w.registry.Swap(ctx, activeName(w.Kind, workspace, id), listed.Value, nil)
		}
		return nil, err
	}
	if part.State == protocol.JobRunning && !lapsed && (w.Name == "" || !strings.HasPrefix(part.Holder, w.Name+"/")) {
		return nil, nil
	}
	part.State, part.Holder, part.Beats = protocol.JobRunning, w.holder, part.Beats+1
	wanted, err := protocol.Marshal(part)
	if err == nil {
		stored, err = w.registry.Swap(ctx, part.name(), stored, wanted)
	}
	if err != nil || string(stored) != string(wanted) {
		return nil, err
	}
	return part, nil
}

func (w *Worker) run(ctx context.Context, part *Part) {
	running, stop := context.WithCancelCause(ctx)
	run := &Run{Part: *part, worker: w, progress: part.Progress, stop: stop}
	var beating sync.WaitGroup
	beating.Go(func() {
		for retry.Sleep(running, beatInterval, nil); running.Err() == nil; retry.Sleep(running, beatInterval, nil) {
			_ = run.store(running, func(*Part) {}) // the next beat tries again
		}
	})
	result, err := w.attempt(running, run)
	if running.Err() == nil && !errors.Is(err, ErrDeferred) {
		w.outcomes.Count(err)
	}
	stop(nil)
	beating.Wait()
	var encoded []byte
	if result != nil {
		var encodeErr error
		encoded, encodeErr = protocol.Marshal(result)
		err = cmp.Or(err, encodeErr)
	}
	stopping := ctx.Err() != nil && err != nil
	// If this fails, the part is run again, so only a worker that is stopping is in a hurry.
	storing, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseTime)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopTimeout, cancel) })()
	_ = run.store(storing, func(p *Part) {
		if stopping {
			p.State, p.Holder = protocol.JobQueued, ""
			return
		}
		switch p.Result, p.FinishedTS, p.Error = encoded, protocol.TSOf(w.Queue.Now()), nil; {
		case err == nil:
			p.State, p.Checkpoint = protocol.JobDone, nil
		case errors.Is(err, ErrDeferred):
			p.State = protocol.JobDeferred
		default:
			p.State, p.Error = protocol.JobFailed, protocol.AsError(err)
		}
	})
}

func (w *Worker) attempt(ctx context.Context, run *Run) (result any, err error) {
	for failures := 1; ; failures++ {
		before := string(run.Checkpoint)
		if result, err = w.Handle(ctx, run); err == nil || errors.Is(err, ErrDeferred) || ctx.Err() != nil {
			return result, err
		}
		refusal := protocol.AsError(err)
		if refusal.Code == protocol.CodeInternal {
			w.Logger.Error("a job failed", "kind", w.Kind, "workspace", run.Workspace, "job", run.ID, "error", err)
		}
		if string(run.Checkpoint) != before {
			failures = 1
		}
		if !refusal.Retryable() || failures == attempts {
			return result, err
		}
		_ = run.store(ctx, func(p *Part) { p.Error = refusal }) // it is only for show
		retry.Sleep(ctx, retry.Backoff(firstPause, longestPause, failures), nil)
	}
}

// Run is a part while a worker holds it. Of its fields only Checkpoint changes, by Save.
type Run struct {
	Part
	worker *Worker
	stop   context.CancelCauseFunc

	mu       sync.Mutex // guards progress
	progress protocol.Progress
	storing  sync.Mutex
}

// Report sets the progress that is stored with the next beat. Any goroutine may call it.
func (r *Run) Report(progress protocol.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.progress = progress
}

// Save durably stores a checkpoint, which should stay under some hundred kilobytes. It
// fails if the part is no longer this worker's.
func (r *Run) Save(ctx context.Context, checkpoint any) error {
	encoded, err := protocol.Marshal(checkpoint)
	if err == nil {
		err = r.store(ctx, func(p *Part) { p.Checkpoint, p.Error = encoded, nil })
	}
	if err == nil {
		r.Checkpoint = encoded
	}
	return err
}

func (r *Run) store(ctx context.Context, edit func(*Part)) error {
	r.storing.Lock()
	defer r.storing.Unlock()
	r.mu.Lock()
	progress := r.progress
	r.mu.Unlock()
	var beats uint64
	_, err := update(ctx, r.worker.registry, &Part{Workspace: r.Workspace, Kind: r.Kind, Job: protocol.Job{ID: r.ID}}, func(p *Part) error {
		if p.Holder != r.worker.holder {
			return errLost
		}
		beats = cmp.Or(beats, p.Beats+1)
		p.Beats, p.Progress = beats, progress
		edit(p)
		return nil
	})
	if errors.Is(err, errLost) {
		r.stop(errLost)
	}
	return err
}
