// Package policy decides when data may be destroyed.
//
// Invariant: every path that destroys a channel's data asks [DestroyFrom], in the
// command that journals the destruction. Hiding data from members asks nothing.
package policy

import (
	"cmp"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// DeletedChannelGrace is how long a deleted channel is kept, unseen, so that one owner
// cannot at once take away what others said.
const DeletedChannelGrace = 30 * 24 * time.Hour

// Cause is why data has been hidden for good.
type Cause int

// The causes. An edit or a deletion of a message is none: every revision is kept.
const (
	// Expired is the end of a disappearing message, or of one in a temporary channel.
	Expired Cause = iota
	ChannelDeleted
)

// Subject is some of a channel's events, with their files.
type Subject struct {
	Cause Cause
	// Since is a moment by which the cause held.
	Since protocol.TS
	// Lifetime is how long the events were meant to last, or zero for ever.
	Lifetime time.Duration
}

// DestroyFrom returns the first moment at which subject may be destroyed.
func DestroyFrom(subject Subject) protocol.TS {
	var wait time.Duration
	if subject.Cause == ChannelDeleted {
		wait = min(DeletedChannelGrace, cmp.Or(subject.Lifetime, DeletedChannelGrace))
	}
	return subject.Since + protocol.TS(wait.Microseconds())
}
