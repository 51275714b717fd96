package workspace

import (
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Record is all that is kept of a workspace. It is stored as JSON, and a setting
// that it lacks has its default. One that has been handed out is never changed.
type Record struct {
	Version int `json:"version"`
	// Revision rises with every change, so the later of two copies can be told.
	Revision  uint64             `json:"revision"`
	Settings  protocol.Settings  `json:"settings"`
	Placement protocol.Placement `json:"placement"`
	// Used are the regions in which a channel has been placed.
	Used []string `json:"used"`

	// PushSince is set, for good, just before the first device is registered for push.
	PushSince protocol.TS `json:"push_since,omitzero"`
	Webhooks  []Webhook   `json:"webhooks,omitempty"`
	SendHook  *SendHook   `json:"send_hook,omitzero"`
	// Policy is nil until retention or a hold is first set.
	Policy *policy.Policy `json:"policy,omitzero"`
	// Moved is nil unless it came from an embedded server.
	Moved *Move `json:"moved,omitzero"`
}

func newRecord(home string) *Record {
	return &Record{
		Version:   store.FormatVersion,
		Settings:  protocol.DefaultSettings(),
		Placement: protocol.Placement{Home: home, Regions: []string{home}},
	}
}

// decode returns the record of a workspace that has none if stored is nil.
func decode(stored []byte, home string) (*Record, error) {
	record := newRecord(home)
	if stored == nil {
		return record, nil
	}
	if err := protocol.Unmarshal(stored, record); err != nil {
		return nil, fmt.Errorf("decode a workspace's record: %w", err)
	}
	if record.Version > store.FormatVersion {
		return nil, store.ErrNewerFormat
	}
	return record, nil
}

// applySettings lays the update's JSON over the settings.
func (r *Record) applySettings(update *protocol.SettingsUpdate) error {
	patch, err := protocol.Marshal(update)
	if err != nil {
		return err
	}
	return protocol.Unmarshal(patch, &r.Settings)
}

// applyPlacement refuses whatever would strand a channel. exists says whether a
// region is there to be added.
func (r *Record) applyPlacement(wanted protocol.Placement, exists func(string) bool) error {
	wanted.Regions = slices.Compact(slices.Sorted(slices.Values(wanted.Regions)))
	if !slices.Contains(wanted.Regions, wanted.Home) {
		return protocol.Errorf(protocol.CodeInvalidArgument, "regions must include home, %.40q", wanted.Home)
	}
	for _, region := range wanted.Regions {
		if !slices.Contains(r.Placement.Regions, region) && !exists(region) {
			return protocol.Errorf(protocol.CodeInvalidArgument, "no core is serving a region named %.40q", region)
		}
		if r.RegionNamed(region) != region {
			return protocol.Errorf(protocol.CodeConflict, "this workspace cannot use a region named %s: the ids of its files from the embedded server have that name", region)
		}
	}
	if wanted.Home != r.Placement.Home && len(r.Used) > 0 {
		return protocol.Errorf(protocol.CodeConflict, "home cannot be changed from %s now that the workspace keeps channels, profiles or other records there", r.Placement.Home)
	}
	for _, region := range r.Used {
		if !slices.Contains(wanted.Regions, region) {
			return protocol.Errorf(protocol.CodeConflict, "region %s cannot be removed: it holds channels of this workspace", region)
		}
	}
	r.Placement = wanted
	return nil
}

// use notes that a channel is being placed in region.
func (r *Record) use(region string) error {
	if !slices.Contains(r.Placement.Regions, region) {
		return protocol.Errorf(protocol.CodeInvalidArgument, "region %.40q is not among this workspace's regions, %q", region, r.Placement.Regions)
	}
	if !slices.Contains(r.Used, region) {
		r.Used = append(slices.Clip(r.Used), region)
	}
	return nil
}
