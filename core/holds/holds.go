// Package holds places, amends and releases legal holds. Those in force are part of the
// workspace's policy; those that were released are kept in its home's registry.
//
// Invariant: each change is harmless to repeat, and returns nil only once every shard of
// every region decides by it. A hold that is in the policy is in force, whatever the
// registry says.
package holds

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// Holds are one workspace's.
type Holds struct {
	Region    *region.Region
	Workspace *workspace.Workspace
}

func placeOf(p *policy.Policy, matter string) int {
	return slices.IndexFunc(p.OrDefault().Holds, func(h protocol.Hold) bool { return h.Matter == matter })
}

func notFound(matter string) error {
	return protocol.Errorf(protocol.CodeNotFound, "there is no hold for the matter %.80q", matter)
}

// Create places a hold. If one is in force with that matter and scope, it returns that.
func (h Holds) Create(ctx context.Context, by string, request *protocol.HoldRequest) (_ *protocol.Hold, created bool, _ error) {
	if err := cmp.Or(protocol.CheckID("matter", request.Matter), request.Validate()); err != nil {
		return nil, false, err
	}
	if strings.TrimSpace(request.Matter) != request.Matter {
		return nil, false, protocol.Errorf(protocol.CodeInvalidArgument, "matter may not start or end with a space")
	}
	if err := h.checkChannels(ctx, request.Channels); err != nil {
		return nil, false, err
	}
	fresh := protocol.Hold{Matter: request.Matter, Scope: tidied(request.Scope), CreatedBy: by, CreatedTS: protocol.TSOf(h.Region.Now())}
	changed, err := h.Region.ChangePolicy(ctx, h.Workspace, func(p *policy.Policy) (bool, error) {
		if i := placeOf(p, fresh.Matter); i < 0 {
			p.Holds = append(slices.Clip(p.Holds), fresh)
		} else if !sameScope(p.Holds[i].Scope, fresh.Scope) {
			return false, protocol.Errorf(protocol.CodeConflict, "the matter %q already has a hold, with another scope: amend that one", fresh.Matter)
		}
		return false, nil
	})
	if err != nil {
		return nil, false, err
	}
	hold := &changed.Holds[placeOf(changed, fresh.Matter)]
	return hold, hold.CreatedTS == fresh.CreatedTS, nil
}

// checkChannels refuses a mistyped id, which would hold nothing. One in a region that is
// down is taken on trust, so that the hold is stored.
func (h Holds) checkChannels(ctx context.Context, ids []string) error {
	views, err := h.Region.Chat.Backend.Views(ctx, h.Workspace.ID(), ids, channel.Query{Brief: true})
	for _, view := range views {
		if err == nil && view.Info == nil && view.Unreachable == nil {
			err = region.NoChannel(view.ID.ID)
		}
	}
	return err
}

// Amend changes the scope of a hold that is in force.
func (h Holds) Amend(ctx context.Context, matter string, amendment *protocol.HoldAmendment) (*protocol.Hold, error) {
	if _, err := h.Find(ctx, matter); err != nil {
		return nil, err
	}
	if added := (protocol.Scope{Channels: amendment.AddChannels}); len(added.Channels) > 0 {
		if err := added.Validate(); err != nil {
			return nil, err
		}
		if err := h.checkChannels(ctx, added.Channels); err != nil {
			return nil, err
		}
	}
	changed, err := h.Region.ChangePolicy(ctx, h.Workspace, func(p *policy.Policy) (bool, error) {
		i := placeOf(p, matter)
		if i < 0 {
			return false, protocol.Errorf(protocol.CodeConflict, "the hold for the matter %q has been released", matter)
		}
		was := p.Holds[i].Scope
		scope, err := amended(was, amendment)
		if err != nil || sameScope(was, scope) {
			return false, err
		}
		p.Holds = slices.Clone(p.Holds)
		p.Holds[i].Scope, p.Holds[i].AmendedTS = scope, max(p.Holds[i].AmendedTS+1, protocol.TSOf(h.Region.Now()))
		return !includes(scope, was), nil
	})
	if err != nil {
		return nil, err
	}
	return &changed.Holds[placeOf(changed, matter)], nil
}

// Release ends a hold, so that whatever it deferred goes ahead.
func (h Holds) Release(ctx context.Context, by, matter string) (*protocol.Hold, error) {
	if _, err := h.Find(ctx, matter); err != nil {
		return nil, err
	}
	if _, err := h.Workspace.Use(ctx, ""); err != nil { // home must stay where the record is
		return nil, err
	}
	_, err := h.Region.ChangePolicy(ctx, h.Workspace, func(p *policy.Policy) (bool, error) {
		i := placeOf(p, matter)
		if i < 0 {
			return false, nil
		}
		released := p.Holds[i]
		released.ReleasedBy, released.ReleasedTS = by, protocol.TSOf(h.Region.Now())
		p.Holds = slices.Delete(slices.Clone(p.Holds), i, i+1)
		return true, h.KeepReleased(ctx, released)
	})
	if err != nil {
		return nil, err
	}
	released, err := h.lastReleased(ctx, matter)
	if err != nil {
		return nil, err
	}
	return released, h.Region.Ledger.RecordRelease(ctx, h.Workspace.ID(), released)
}
