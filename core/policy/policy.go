// Package policy holds a workspace's retention and legal holds, and decides when data
// may be destroyed.
//
// Invariant: every path that destroys a channel's data asks [Judge.Decide], in the
// command that journals the destruction. Hiding data from members asks nothing.
package policy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// Policy is what one workspace has set. Nil is the default: nothing is deleted. It is
// stored as JSON, and one that has been handed out is never changed.
type Policy struct {
	Version int `json:"version"`
	// Revision rises with every change. Loosened is the last revision that may have let
	// go of something that an earlier one kept.
	Revision uint64 `json:"revision"`
	Loosened uint64 `json:"loosened,omitzero"`

	Workspace protocol.Retention                   `json:"workspace"`
	Kinds     map[protocol.Kind]protocol.Retention `json:"kinds,omitempty"`
	Channels  map[string]protocol.Retention        `json:"channels,omitempty"`
	// ChannelKinds has the kind of each of Channels.
	ChannelKinds map[string]protocol.Kind `json:"channel_kinds,omitempty"`
	// Holds are those in force.
	Holds []protocol.Hold `json:"holds,omitempty"`
}

// Decode returns a stored policy.
func Decode(stored []byte) (*Policy, error) {
	p := new(Policy)
	if err := protocol.Unmarshal(stored, p); err != nil {
		return nil, fmt.Errorf("decode a policy: %w", err)
	}
	if p.Version > store.FormatVersion {
		return nil, store.ErrNewerFormat
	}
	return p, nil
}

// OrDefault returns p, or for nil the policy that sets nothing.
func (p *Policy) OrDefault() *Policy {
	if p == nil {
		return &Policy{Version: store.FormatVersion}
	}
	return p
}

// Terms returns the retention of a channel. The narrowest setting counts, except that
// none can shorten the keep_at_least of a wider one.
func (p *Policy) Terms(kind protocol.Kind, channelID string) protocol.RetentionTerms {
	terms := protocol.RetentionTerms{ColdAfter: protocol.DefaultColdAfter}
	if p == nil {
		return terms
	}
	for _, set := range [...]protocol.Retention{p.Workspace, p.Kinds[kind], p.Channels[channelID]} {
		terms.ColdAfter, terms.DeleteAfter = *cmp.Or(set.ColdAfter, &terms.ColdAfter), *cmp.Or(set.DeleteAfter, &terms.DeleteAfter)
		terms.KeepAtLeast = max(terms.KeepAtLeast, *cmp.Or(set.KeepAtLeast, &terms.KeepAtLeast))
	}
	return terms
}

// Cutoff returns the last ts that a frontier should have passed at now, or zero for none.
func (p *Policy) Cutoff(age store.Age, kind protocol.Kind, channelID string, now protocol.TS) int64 {
	terms := p.Terms(kind, channelID)
	after := terms.ColdAfter
	if age == store.AgeHorizon {
		after = terms.DeleteAfter
	}
	if after == protocol.Never {
		return 0
	}
	return max(0, int64(now)-after.Microseconds())
}

// Custodians returns the users that holds name.
func (p *Policy) Custodians() map[string]bool {
	var users map[string]bool
	for _, hold := range p.OrDefault().Holds {
		for _, user := range hold.Users {
			if users == nil {
				users = make(map[string]bool)
			}
			users[user] = true
		}
	}
	return users
}

// HoldOn returns the matter of a hold that covers a user as such, and so keeps what they
// have stored outside channels, or else nothing.
func (p *Policy) HoldOn(user string) string {
	for _, hold := range p.OrDefault().Holds {
		if hold.All || slices.Contains(hold.Users, user) {
			return hold.Matter
		}
	}
	return ""
}
