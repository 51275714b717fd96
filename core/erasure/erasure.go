// Package erasure takes requests to erase a user, and does the part that only a core can.
// The tiering role does the rest, as a job in each region.
package erasure

import (
	"context"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// Kind is that of an erasure's job. Its request is a [protocol.ErasureRequest], and its
// result a [protocol.ErasureReport].
const Kind jobs.Kind = "erasure"

// WaitingName names the record that says when an erasure is to run again. name is its
// workspace, a newline and its id.
func WaitingName(name string) store.RecordName {
	return store.RecordName{Group: "waiting-erasures", Name: name}
}

// Erasures are one workspace's.
type Erasures struct {
	Jobs      *jobs.Queue
	Workspace *workspace.Workspace
	// Ledger is needed only by Start.
	Ledger ledger.Recorder
}

func (e Erasures) regions() []string { return e.Workspace.Record().Placement.Regions }

// Start queues an erasure in every region, or fails by naming one.
func (e Erasures) Start(ctx context.Context, by string, request *protocol.ErasureRequest) (*protocol.Erasure, error) {
	if err := protocol.CheckID("user_id", request.UserID); err != nil {
		return nil, err
	}
	if !request.DryRun && !request.Confirm {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "an erasure cannot be undone: give confirm, or dry_run to count what it would destroy")
	}
	if err := e.Workspace.Reread(ctx); err != nil {
		return nil, err
	}
	job := jobs.Submission{Workspace: e.Workspace.ID(), Kind: Kind, CreatedBy: by, Regions: e.regions(), Request: request}
	if request.DryRun {
		return public(e.Jobs.Submit(ctx, job))
	}
	// Whatever can refuse it comes before the ledger, since a restore does all that is there.
	if err := e.Jobs.CheckRoom(ctx, job); err != nil {
		return nil, err
	}
	now := e.Jobs.Now()
	accepted := ledger.Erasure{ID: jobs.NewID(now), UserID: request.UserID, CreatedBy: by, CreatedTS: protocol.TSOf(now)}
	var parts jobs.Parts
	err := e.Ledger.RecordErasure(ctx, job.Workspace, accepted, func() (err error) {
		parts, err = e.submit(ctx, accepted)
		return err
	})
	return public(parts, err)
}

// Redo queues an erasure that the ledger has, as of the moment that it was asked for.
func (e Erasures) Redo(ctx context.Context, accepted ledger.Erasure) error {
	_, err := e.submit(ctx, accepted)
	return err
}

func (e Erasures) submit(ctx context.Context, accepted ledger.Erasure) (jobs.Parts, error) {
	return e.Jobs.Submit(ctx, jobs.Submission{
		Workspace: e.Workspace.ID(), Kind: Kind, ID: accepted.ID, CreatedBy: accepted.CreatedBy, CreatedTS: accepted.CreatedTS,
		Regions: e.regions(), Request: protocol.ErasureRequest{UserID: accepted.UserID, Confirm: true},
	})
}

// Get returns an erasure.
func (e Erasures) Get(ctx context.Context, id string) (*protocol.Erasure, error) {
	return public(e.Jobs.Get(ctx, e.Workspace.ID(), Kind, e.regions(), id))
}

// PartIn returns an erasure as if one region's part were all of it.
func (e Erasures) PartIn(ctx context.Context, region, id string) (*protocol.Erasure, error) {
	parts, err := e.Jobs.Get(ctx, e.Workspace.ID(), Kind, []string{region}, id)
	if err == nil {
		parts[0].Regions = []string{region}
	}
	return public(parts, err)
}

// List returns a page of the erasures.
func (e Erasures) List(ctx context.Context, page chat.Page) (*protocol.ErasurePage, error) {
	after, limit, err := people.Bounds(page)
	if err != nil {
		return nil, err
	}
	found, err := e.Jobs.List(ctx, e.Workspace.ID(), Kind, e.regions(), after, limit+1)
	result := new(protocol.ErasurePage)
	for _, parts := range found {
		erasure, err := public(parts, nil)
		if err != nil {
			return nil, err
		}
		result.Erasures = append(result.Erasures, *erasure)
	}
	result.Erasures, result.Paging = people.Cut(result.Erasures, limit, func(e protocol.Erasure) string { return e.ID })
	return result, err
}

func public(parts jobs.Parts, err error) (*protocol.Erasure, error) {
	if err != nil {
		return nil, err
	}
	request, err := jobs.Decode[protocol.ErasureRequest](parts[0].Request)
	erasure := &protocol.Erasure{Job: parts.Job(), UserID: request.UserID, DryRun: request.DryRun}
	for i := 0; i < len(parts) && err == nil; i++ {
		var report protocol.ErasureReport
		report, err = jobs.Decode[protocol.ErasureReport](parts[i].Result)
		erasure.Merge(report)
	}
	return erasure, err
}
