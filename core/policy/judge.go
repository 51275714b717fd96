package policy

import (
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// DeletedChannelGrace is how long a deleted channel is kept, unseen, so that one owner
// cannot at once take away what others said.
const DeletedChannelGrace = 30 * 24 * time.Hour

// Cause is why data is to be destroyed.
type Cause int

// The causes. An edit or a deletion of a message is none: every revision is kept.
const (
	// Expired is the end of a disappearing message, of one in a temporary channel, or of retention.
	Expired Cause = iota
	ChannelDeleted
	Erased
)

// Subject is an event, with its files, and why it should go.
type Subject struct {
	Cause Cause
	// Event is nil to ask about the channel's own record: its name and who was in it.
	Event *store.Event
	// DeletedTS is when the channel was deleted, and Lifetime how long the event was
	// meant to last, or zero for ever.
	DeletedTS, Lifetime int64
}

// Verdict says when a subject may be destroyed.
type Verdict struct {
	// Hold is the matter of a hold that covers it. While there is one, it may not.
	Hold string
	// KeptUntil is the end of minimum retention, and From that of every wait.
	KeptUntil, From int64
}

// Allows reports whether the subject may be destroyed now.
func (v Verdict) Allows(now protocol.TS) bool { return v.Hold == "" && v.From <= int64(now) }

// Judge applies a policy to one channel.
type Judge struct {
	terms     protocol.RetentionTerms
	matters   []string
	coverages []Coverage
}

// Judge returns the policy as it bears on a channel.
func (p *Policy) Judge(kind protocol.Kind, channelID string, stays Stays) *Judge {
	j := &Judge{terms: p.Terms(kind, channelID)}
	for _, hold := range p.OrDefault().Holds {
		j.matters, j.coverages = append(j.matters, hold.Matter), append(j.coverages, CoverageOf(&hold.Scope, channelID, stays))
	}
	return j
}

// Decide weighs legal holds, then minimum retention, then erasure, then expiry.
func (j *Judge) Decide(subject Subject) (v Verdict) {
	event := subject.Event
	held := slices.IndexFunc(j.coverages, func(c Coverage) bool {
		if event == nil {
			return len(c.Spans) > 0
		}
		return c.Covers(event)
	})
	if held >= 0 {
		v.Hold = j.matters[held]
	}
	if event != nil && j.terms.KeepAtLeast != protocol.Never {
		v.KeptUntil = event.Ts + j.terms.KeepAtLeast.Microseconds()
	}
	if v.From = v.KeptUntil; subject.Cause == ChannelDeleted {
		v.From = max(v.From, GraceEnds(j.terms, subject.DeletedTS, subject.Lifetime))
	}
	return v
}

// GraceEnds returns when the events of a deleted channel that had this lifetime may go,
// if nothing else keeps them.
func GraceEnds(terms protocol.RetentionTerms, deletedTS, lifetime int64) int64 {
	return deletedTS + store.Earlier(DeletedChannelGrace.Microseconds(), store.Earlier(lifetime, terms.DeleteAfter.Microseconds()))
}
