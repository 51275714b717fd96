package rest

import (
	"cmp"
	"net/http"

	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/protocol"
)

// keptRuns is how many of a workspace's passes are remembered.
const keptRuns = 100

func tieringRoutes() []route {
	const runs = "/v1/admin/tiering/runs"
	return []route{
		restricted(bodiless(
			operation{id: "startTieringRun", method: http.MethodPost, path: runs, summary: "Start a pass that applies retention and moves all that is due to cold files"},
			startTieringRun,
		), protocol.RoleAdmin),
		restricted(bodiless(
			operation{id: "listTieringRuns", method: http.MethodGet, path: runs, summary: "List the latest passes that were asked for, newest first", parameters: paged()},
			listTieringRuns,
		), protocol.RoleAdmin),
		restricted(bodiless(
			operation{id: "getTieringRun", method: http.MethodGet, path: runs + "/{id}", summary: "Read a pass's progress, or its counts"},
			func(c *call) (*protocol.TieringRun, error) {
				parts, err := c.Region.Jobs.Get(c.ctx, c.caller.Workspace, region.TieringRun, c.workspace.Record().Placement.Regions, c.request.PathValue("id"))
				if err != nil {
					return nil, err
				}
				return tieringRunOf(parts)
			},
		), protocol.RoleAdmin),
	}
}

func startTieringRun(c *call) (*protocol.TieringRun, error) {
	queue, regions := c.Region.Jobs, c.workspace.Record().Placement.Regions
	earlier, err := queue.List(c.ctx, c.caller.Workspace, region.TieringRun, regions, "", 2*keptRuns)
	for i := keptRuns - 1; i < len(earlier) && err == nil; i++ {
		if !earlier[i].Job().State.Active() {
			err = queue.Remove(c.ctx, earlier[i])
		}
	}
	if err != nil {
		return nil, err
	}
	parts, err := queue.Submit(c.ctx, jobs.Submission{Workspace: c.caller.Workspace, Kind: region.TieringRun, CreatedBy: c.caller.User, Regions: regions, Request: struct{}{}})
	if err != nil {
		return nil, err
	}
	return tieringRunOf(parts)
}

func listTieringRuns(c *call) (*protocol.TieringRunPage, error) {
	page, err := c.page()
	if err == nil && page.Cursor != "" {
		err = protocol.CheckID("cursor", page.Cursor)
	}
	if err != nil {
		return nil, err
	}
	limit := cmp.Or(page.Limit, protocol.DefaultPageItems)
	found, err := c.Region.Jobs.List(c.ctx, c.caller.Workspace, region.TieringRun, c.workspace.Record().Placement.Regions, page.Cursor, limit+1)
	if err != nil {
		return nil, err
	}
	runs := new(protocol.TieringRunPage)
	if len(found) > limit {
		found, runs.Paging = found[:limit], protocol.Paging{HasMore: true, NextCursor: found[limit-1][0].ID}
	}
	for _, parts := range found {
		run, err := tieringRunOf(parts)
		if err != nil {
			return nil, err
		}
		runs.Runs = append(runs.Runs, *run)
	}
	return runs, nil
}

func tieringRunOf(parts jobs.Parts) (*protocol.TieringRun, error) {
	run := &protocol.TieringRun{Job: parts.Job()}
	for _, part := range parts {
		counts, err := jobs.Decode[protocol.TieringCounts](part.Result)
		if err != nil {
			return nil, err
		}
		run.Result.Add(counts)
	}
	return run, nil
}
