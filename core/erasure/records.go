package erasure

import (
	"cmp"
	"context"

	"github.com/dunlin-im/dunlin/core/files"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/presence"
	"github.com/dunlin-im/dunlin/core/push"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/protocol"
)

const recordsCall = "erasure.records"

// RecordsRequest asks for what a region keeps of a user outside its channels to be erased.
type RecordsRequest struct {
	people.Erasing
	// Again is set once all has gone that no hold can keep. Whatever of that the user has
	// now, they have stored since.
	Again bool
}

// EraseRecords has a core of r's region carry out a request.
func EraseRecords(ctx context.Context, r *region.Region, request RecordsRequest) (report protocol.ErasureReport, _ error) {
	body, err := protocol.Marshal(request)
	if err == nil {
		body, err = r.Peers.InRegion(ctx, r.Name, recordsCall, body)
	}
	if err == nil {
		err = protocol.Unmarshal(body, &report)
	}
	return report, err
}

// Records are the services of a core that keep something of each user.
type Records struct {
	Region   *region.Region
	People   *people.Service
	Presence *presence.Tracker
	Push     *push.Service
	Files    *files.Service
}

// Serve has the core answer [EraseRecords].
func (r Records) Serve() {
	r.Region.Peers.Handle(recordsCall, func(ctx context.Context, body []byte) ([]byte, error) {
		var request RecordsRequest
		if err := protocol.Unmarshal(body, &request); err != nil {
			return nil, err
		}
		report, err := r.erase(ctx, request)
		if err != nil {
			return nil, err
		}
		return protocol.Marshal(report)
	})
}

func (r Records) erase(ctx context.Context, request RecordsRequest) (report protocol.ErasureReport, err error) {
	tenant, err := r.Region.Workspaces.Get(ctx, request.Workspace)
	if err != nil {
		return report, err
	}
	if !request.Again {
		if report.Destroyed.Files, err = r.Files.EraseUnsent(ctx, request.Workspace, request.User, request.Through.Time(), request.DryRun); err != nil {
			return report, err
		}
	}
	if tenant.Record().Placement.Home != r.Region.Name {
		return report, nil
	}
	if !request.Again {
		if report.Destroyed.Records, err = r.eraseOperational(ctx, request.Erasing); err != nil {
			return report, err
		}
	}
	if err := tenant.Reread(ctx); err != nil {
		return report, err
	}
	matter := tenant.Record().Policy.HoldOn(request.User)
	count, err := r.People.EraseEvidence(ctx, request.Erasing, matter != "")
	if matter == "" {
		report.Destroyed.Records += count
	} else if count > 0 {
		report.Keep(protocol.KeptData{Reason: protocol.KeptByHold, Matter: matter, ErasureCounts: protocol.ErasureCounts{Records: count}})
	}
	return report, err
}

// eraseOperational erases what only served the user. It hides their profile too, so that
// members see no difference if a hold keeps that.
func (r Records) eraseOperational(ctx context.Context, e people.Erasing) (int64, error) {
	registrations, pushErr := r.Push.Erase(ctx, e)
	records, peopleErr := r.People.Erase(ctx, e)
	var presenceErr error
	if !e.DryRun {
		presenceErr = r.Presence.Forget(ctx, e.ID)
	}
	return registrations + records, cmp.Or(pushErr, peopleErr, presenceErr)
}
