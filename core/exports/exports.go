// Package exports queues compliance exports, signs them and hands them out. The tiering
// role writes them, each region's share to that region's object storage.
//
// Invariant: a workspace's export is in its regions' index of stored exports from before it
// has an object until after it has none, so none outlives [protocol.ExportLifetime].
package exports

import (
	"cmp"
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/holds"
	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/dates"
	"github.com/dunlin-im/dunlin/protocol"
)

// Kind is that of export jobs. A part's request is an [Order], and once all is written its
// result is a [protocol.ManifestRegion].
const Kind jobs.Kind = "export"

// Order is what each region is to export.
type Order struct {
	protocol.ExportRequest
	AsOf protocol.TS `json:"as_of"`
}

// Service is the exports of every workspace, from one node. It has no state of its own.
type Service struct{ *region.Region }

// Create queues an export in each of a workspace's regions, or fails by naming one.
func (s Service) Create(ctx context.Context, w *workspace.Workspace, by string, request *protocol.ExportRequest) (*protocol.Export, error) {
	order, err := s.orderFor(ctx, w, request)
	if err != nil {
		return nil, err
	}
	// A region that this core had not yet heard of would be left out unnoticed.
	if err := w.Reread(ctx); err != nil {
		return nil, err
	}
	// The key lives in the home, which must not move afterwards.
	if _, err := w.Use(ctx, ""); err != nil {
		return nil, err
	}
	regions, id := w.Record().Placement.Regions, jobs.NewID(s.Now())
	if _, err := s.Usage(ctx, w.ID(), regions); err != nil {
		return nil, err
	}
	for _, in := range regions {
		if err := s.Index(ctx, in, w.ID(), id); err != nil {
			return nil, err
		}
	}
	order.AsOf = protocol.TSOf(s.Now())
	parts, err := s.Jobs.Submit(ctx, jobs.Submission{Workspace: w.ID(), Kind: Kind, ID: id, CreatedBy: by, Regions: regions, Request: order})
	if err != nil {
		return nil, err
	}
	return describe(parts)
}

func (s Service) orderFor(ctx context.Context, w *workspace.Workspace, request *protocol.ExportRequest) (order Order, err error) {
	order.ExportRequest = *request
	order.TimeZone = cmp.Or(order.TimeZone, "UTC")
	order.All = order.All || (order.Hold == "" && len(order.Users)+len(order.Channels) == 0)
	_, err = dates.Zone("time_zone", order.TimeZone)
	if err = cmp.Or(request.Validate(), err); err == nil && order.Hold != "" {
		err = s.addHold(ctx, w, &order.ExportRequest)
	}
	if err == nil {
		err = order.Scope.Validate()
	}
	if err != nil || order.All {
		return order, err
	}
	// A mistyped id would otherwise give an export that looks complete.
	views, err := s.Views(ctx, w.ID(), request.Channels)
	for i := 0; i < len(views) && err == nil; i++ {
		if views[i].Info == nil {
			err = region.NoChannel(request.Channels[i])
		}
	}
	return order, err
}

// addHold widens a request's users and channels to a hold's, and narrows its dates.
func (s Service) addHold(ctx context.Context, w *workspace.Workspace, r *protocol.ExportRequest) error {
	hold, err := holds.Holds{Region: s.Region, Workspace: w}.Find(ctx, r.Hold)
	if err != nil {
		return err
	}
	r.Users, r.Channels = union(r.Users, hold.Users), union(r.Channels, hold.Channels)
	if r.All = r.All || hold.All; r.All {
		r.Users, r.Channels = nil, nil
	}
	r.From, r.To = max(r.From, hold.From), min(cmp.Or(r.To, hold.To), cmp.Or(hold.To, r.To))
	if r.To != 0 && r.From > r.To {
		return protocol.Errorf(protocol.CodeInvalidArgument, "none of these dates is among the hold's")
	}
	return nil
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (s Service) partsOf(ctx context.Context, w *workspace.Workspace, id string) (jobs.Parts, error) {
	return s.Jobs.Get(ctx, w.ID(), Kind, w.Record().Placement.Regions, id)
}

// Get returns an export, or fails by naming a region that did not answer.
func (s Service) Get(ctx context.Context, w *workspace.Workspace, id string) (*protocol.Export, error) {
	parts, err := s.partsOf(ctx, w, id)
	if err != nil {
		return nil, err
	}
	return describe(parts)
}

// List returns a page of a workspace's exports.
func (s Service) List(ctx context.Context, w *workspace.Workspace, page chat.Page) (*protocol.ExportPage, error) {
	after, limit, err := people.Bounds(page)
	if err != nil {
		return nil, err
	}
	found, err := s.Jobs.List(ctx, w.ID(), Kind, w.Record().Placement.Regions, after, limit+1)
	if err != nil {
		return nil, err
	}
	list := new(protocol.ExportPage)
	found, list.Paging = people.Cut(found, limit, func(parts jobs.Parts) string { return parts[0].ID })
	for _, parts := range found {
		export, err := describe(parts)
		if err != nil {
			return nil, err
		}
		list.Exports = append(list.Exports, *export)
	}
	return list, nil
}

// Cancel stops an export that has not ended.
func (s Service) Cancel(ctx context.Context, w *workspace.Workspace, id string) (*protocol.Export, error) {
	parts, err := s.partsOf(ctx, w, id)
	if err == nil {
		err = s.Jobs.Cancel(ctx, parts)
	}
	if err != nil {
		return nil, err
	}
	return describe(parts)
}

func describe(parts jobs.Parts) (*protocol.Export, error) {
	order, err := jobs.Decode[Order](parts[0].Request)
	regions, resultErr := written(parts)
	export := &protocol.Export{Job: parts.Job(), ExportRequest: order.ExportRequest, AsOf: order.AsOf, Downloadable: len(regions) == len(parts[0].Regions)}
	for _, region := range regions {
		export.Counts.Add(region.Counts)
	}
	var active int
	for _, part := range parts {
		if part.State.Active() {
			active++
		}
		if part.FinishedTS != 0 && (export.ExpiresTS == 0 || expiry(part) < export.ExpiresTS) {
			export.ExpiresTS = expiry(part)
		}
	}
	// A region that has written all that it could read does not end the others' work.
	if export.State == protocol.JobFailed && active > 0 && active+len(regions) == len(parts) {
		export.State, export.FinishedTS = protocol.JobRunning, 0
	}
	return export, cmp.Or(err, resultErr)
}

func expiry(part *jobs.Part) protocol.TS {
	return protocol.TSOf(part.FinishedTS.Time().Add(protocol.ExportLifetime))
}

// written returns the results of the regions that have one.
func written(parts jobs.Parts) (regions []protocol.ManifestRegion, _ error) {
	for _, part := range parts {
		result, err := jobs.Decode[*protocol.ManifestRegion](part.Result)
		if err != nil {
			return nil, err
		}
		if result != nil {
			regions = append(regions, *result)
		}
	}
	return regions, nil
}
