package holds

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// pageHolds keeps a page of the largest holds under [protocol.MaxPageBytes].
const pageHolds = 32

// keyOf sorts holds by matter, and those of one matter latest first.
func keyOf(hold protocol.Hold) string {
	return fmt.Sprintf("%s\n%016x", hold.Matter, math.MaxInt64-int64(hold.CreatedTS))
}

func (h Holds) releasedName(key string) store.RecordName {
	return store.RecordName{Workspace: h.Workspace.ID(), Group: "released-holds", Name: key}
}

// KeepReleased stores the record of a released hold. It comes before the hold leaves the policy, so that a crash loses no record.
func (h Holds) KeepReleased(ctx context.Context, hold protocol.Hold) error {
	_, err := people.Update(ctx, h.Region.Chat.Backend, h.releasedName(keyOf(hold)), func(kept *protocol.Hold) error {
		if hold.AmendedTS >= kept.AmendedTS {
			*kept = hold
		}
		return nil
	})
	return err
}

func (h Holds) releasedAfter(ctx context.Context, key string, limit int) ([]protocol.Hold, error) {
	entries, err := h.Region.Chat.Backend.List(ctx, h.releasedName(key), limit)
	released := make([]protocol.Hold, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		released[i], err = people.Decode[protocol.Hold](entries[i].Value)
	}
	return released, err
}

func (h Holds) lastReleased(ctx context.Context, matter string) (*protocol.Hold, error) {
	found, err := h.releasedAfter(ctx, matter+"\n", 1)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 || found[0].Matter != matter {
		return nil, notFound(matter)
	}
	return &found[0], nil
}

// Find returns a matter's hold: the one in force, or else the last that was released.
func (h Holds) Find(ctx context.Context, matter string) (*protocol.Hold, error) {
	if protocol.CheckID("matter", matter) != nil {
		return nil, notFound(matter)
	}
	if err := h.Workspace.Reread(ctx); err != nil {
		return nil, err
	}
	if p := h.Workspace.Record().Policy; placeOf(p, matter) >= 0 {
		return new(p.Holds[placeOf(p, matter)]), nil
	}
	return h.lastReleased(ctx, matter)
}

// List returns a page of the holds, in force and released.
func (h Holds) List(ctx context.Context, page chat.Page) (*protocol.HoldPage, error) {
	after, limit, err := people.Bounds(page)
	if err == nil {
		err = h.Workspace.Reread(ctx)
	}
	if err != nil {
		return nil, err
	}
	// In this order, one that is released meanwhile is found twice rather than never.
	inForce, limit := h.Workspace.Record().Policy.OrDefault().Holds, min(limit, pageHolds)
	released, err := h.releasedAfter(ctx, after, limit+1)
	if err != nil {
		return nil, err
	}
	byKey := make(map[string]protocol.Hold)
	for _, hold := range slices.Concat(released, inForce) {
		if keyOf(hold) > after {
			byKey[keyOf(hold)] = hold
		}
	}
	result := new(protocol.HoldPage)
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		result.Holds = append(result.Holds, byKey[key])
	}
	result.Holds, result.Paging = people.Cut(result.Holds, limit, keyOf)
	return result, nil
}
