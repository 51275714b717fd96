// Package erasure takes requests to erase a user, and does the part that only a core can.
// The tiering role does the rest, as a job in each region.
package erasure

import (
	"context"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// Kind is that of an erasure's job. Its request is a [protocol.ErasureRequest], and its
// result a [protocol.ErasureReport].
const Kind jobs.Kind = "erasure"

// Erasures are one workspace's.
type Erasures struct {
	Jobs      *jobs.Queue
	Workspace *workspace.Workspace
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
	return public(e.Jobs.Submit(ctx, jobs.Submission{Workspace: e.Workspace.ID(), Kind: Kind, CreatedBy: by, Regions: e.regions(), Request: request}))
}

// Get returns an erasure.
func (e Erasures) Get(ctx context.Context, id string) (*protocol.Erasure, error) {
	return public(e.Jobs.Get(ctx, e.Workspace.ID(), Kind, e.regions(), id))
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
