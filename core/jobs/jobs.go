// Package jobs keeps long work in the registry, so that it survives restarts and any
// worker of the region can take it up. A job has one part in each region that it concerns.
//
// Invariant: a part's record changes only by a swap, and only by the worker that holds its
// lease or by a cancellation. A worker that has lost the lease may still be running, so
// whatever a handler does outside the record must be safe to repeat and to overlap.
package jobs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxActive bounds the parts of one kind and workspace that are waiting in a region.
const maxActive = 100

// Kind names a kind of job. The values are stored.
type Kind string

// Part is a job's record in one region. It is stored as JSON.
type Part struct {
	Version int `json:"version"`
	protocol.Job
	Workspace string `json:"workspace"`
	Kind      Kind   `json:"kind"`
	// Region is this part's, among the job's Regions.
	Region  string   `json:"region"`
	Regions []string `json:"regions"`

	Request    protocol.RawJSON `json:"request"`
	Checkpoint protocol.RawJSON `json:"checkpoint,omitzero"`
	Result     protocol.RawJSON `json:"result,omitzero"`

	// Holder has the lease for as long as it keeps raising Beats.
	Holder string `json:"holder,omitzero"`
	Beats  uint64 `json:"beats,omitzero"`
}

func (p *Part) name() store.RecordName { return partName(p.Workspace, p.Kind, p.ID) }

func partName(workspace string, kind Kind, id string) store.RecordName {
	return store.RecordName{Workspace: workspace, Group: "jobs\n" + string(kind), Name: id}
}

// activeName is in the list that workers read. It is there from before a part is queued
// until after it has ended.
func activeName(kind Kind, workspace, id string) store.RecordName {
	return store.RecordName{Group: "active-jobs\n" + string(kind), Name: workspace + "\n" + id}
}

func decode(stored []byte) (*Part, error) {
	part := new(Part)
	if err := protocol.Unmarshal(stored, part); err != nil {
		return nil, fmt.Errorf("decode a job: %w", err)
	}
	if part.Version > store.FormatVersion {
		return nil, store.ErrNewerFormat
	}
	return part, nil
}

// Queue reaches the jobs of every region.
type Queue struct {
	Peers peers.Peers
	Now   func() time.Time
	// Telemetry may be nil.
	Telemetry *telemetry.Node

	// queued is notified when this process queues a part.
	queued wake.Signal
}

// NewID returns an id that sorts before those made earlier.
func NewID(now time.Time) string {
	return fmt.Sprintf("%011x%s", math.MaxInt64>>20-now.UnixMilli(), strings.ToLower(rand.Text()[:8]))
}

// Submission is a new job.
type Submission struct {
	Workspace string
	Kind      Kind
	// ID is empty for a new one. A job that exists is left as it is.
	ID        string
	CreatedBy string
	// CreatedTS is zero but for a job that was accepted before, which no limit then refuses.
	CreatedTS protocol.TS
	Regions   []string
	Request   any
}

// Submit queues a job in each of its regions, or fails by naming one and queues none.
func (q *Queue) Submit(ctx context.Context, s Submission) (Parts, error) {
	request, err := protocol.Marshal(s.Request)
	if err != nil {
		return nil, err
	}
	job := protocol.Job{ID: cmp.Or(s.ID, NewID(q.Now())), State: protocol.JobQueued, CreatedBy: s.CreatedBy, CreatedTS: cmp.Or(s.CreatedTS, protocol.TSOf(q.Now()))}
	if s.CreatedTS == 0 {
		if err := q.CheckRoom(ctx, s); err != nil {
			return nil, err
		}
	}
	var parts Parts
	for _, region := range s.Regions {
		fresh := &Part{Version: store.FormatVersion, Job: job, Workspace: s.Workspace, Kind: s.Kind, Region: region, Regions: s.Regions, Request: request}
		part, err := q.activate(ctx, fresh, func(*Part) {})
		if err != nil {
			return nil, errors.Join(err, q.Cancel(context.WithoutCancel(ctx), parts))
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// Resume queues again those of a job's parts that have failed or are deferred. They keep
// their checkpoints.
func (q *Queue) Resume(ctx context.Context, parts Parts) (err error) {
	for i := 0; i < len(parts) && err == nil; i++ {
		var resumed *Part
		resumed, err = q.activate(ctx, parts[i], func(p *Part) {
			if p.State == protocol.JobFailed || p.State == protocol.JobDeferred {
				p.State, p.Error, p.FinishedTS = protocol.JobQueued, nil, 0
			}
		})
		parts[i] = cmp.Or(resumed, parts[i])
	}
	return err
}

// activate lists a part as active both before and after it is stored, with a new value each
// time: a crash between leaves it listed, and so does a worker that finds it ended meanwhile.
func (q *Queue) activate(ctx context.Context, part *Part, edit func(*Part)) (stored *Part, err error) {
	registry := q.Peers.RegistryIn(part.Region)
	list := func() error {
		mark := []byte(rand.Text())
		return store.Set(ctx, registry, activeName(part.Kind, part.Workspace, part.ID), mark)
	}
	if err = list(); err != nil {
		return nil, err
	}
	stored, err = update(ctx, registry, part, func(p *Part) error {
		edit(p)
		return nil
	})
	if err == nil {
		err = list()
	}
	q.queued.Notify()
	return stored, err
}

// update edits the stored part, or if there is none a copy of like.
func update(ctx context.Context, registry store.Registry, like *Part, edit func(*Part) error) (part *Part, err error) {
	_, err = store.Update(ctx, registry, like.name(), func(old []byte) (_ []byte, err error) {
		if part = new(*like); old != nil {
			part, err = decode(old)
		}
		if err == nil {
			err = edit(part)
		}
		if err != nil {
			return nil, err
		}
		return protocol.Marshal(part)
	})
	if err != nil {
		return nil, err
	}
	return part, nil
}

// Cancel ends those of a job's parts that have not ended. Their workers stop within moments.
func (q *Queue) Cancel(ctx context.Context, parts Parts) (failure error) {
	for i, part := range parts {
		cancelled, err := update(ctx, q.Peers.RegistryIn(part.Region), part, func(p *Part) error {
			if p.State.Active() || p.State == protocol.JobDeferred {
				p.State, p.Holder, p.FinishedTS = protocol.JobCancelled, "", protocol.TSOf(q.Now())
			}
			return nil
		})
		parts[i], failure = cmp.Or(cancelled, part), cmp.Or(failure, err)
	}
	return failure
}

// Void takes the result from a part that has ended, and has it fail for a reason.
func (q *Queue) Void(ctx context.Context, part *Part, why *protocol.Error) error {
	_, err := update(ctx, q.Peers.RegistryIn(part.Region), part, func(p *Part) error {
		p.State, p.Error, p.Result = protocol.JobFailed, why, nil
		return nil
	})
	return err
}

// Remove forgets a job that has ended.
func (q *Queue) Remove(ctx context.Context, parts Parts) (err error) {
	for i := 0; i < len(parts) && err == nil; i++ {
		err = store.Set(ctx, q.Peers.RegistryIn(parts[i].Region), parts[i].name(), nil)
	}
	return err
}

// Get returns a job's parts in some regions, or fails by naming one that did not answer.
func (q *Queue) Get(ctx context.Context, workspace string, kind Kind, regions []string, id string) (parts Parts, _ error) {
	for i := 0; i < len(regions) && protocol.CheckID("id", id) == nil; i++ {
		stored, err := q.Peers.RegistryIn(regions[i]).Get(ctx, partName(workspace, kind, id))
		if err == nil && stored != nil {
			var part *Part
			part, err = decode(stored)
			parts = append(parts, part)
		}
		if err != nil {
			return nil, err
		}
	}
	if parts == nil {
		return nil, protocol.Errorf(protocol.CodeNotFound, "there is no %s %.40q", kind, id)
	}
	return parts, nil
}

// List returns up to limit jobs whose ids follow after, which is newest first.
func (q *Queue) List(ctx context.Context, workspace string, kind Kind, regions []string, after string, limit int) (jobs []Parts, _ error) {
	var all Parts
	for _, region := range regions {
		entries, err := q.Peers.RegistryIn(region).List(ctx, partName(workspace, kind, after), limit)
		for i := 0; i < len(entries) && err == nil; i++ {
			var part *Part
			part, err = decode(entries[i].Value)
			all = append(all, part)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(all, func(a, b *Part) int { return cmp.Compare(a.ID, b.ID) })
	for i, part := range all {
		if i == 0 || part.ID != all[i-1].ID {
			jobs = append(jobs, nil)
		}
		jobs[len(jobs)-1] = append(jobs[len(jobs)-1], part)
	}
	return jobs[:min(len(jobs), limit)], nil
}
