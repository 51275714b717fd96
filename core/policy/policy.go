// Package policy decides when data may be destroyed.
//
// Invariant: every path that destroys a channel's data asks [DestroyFrom], in the
// command that journals the destruction. Hiding data from members asks nothing.
package policy

import (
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
}

// DestroyFrom returns the first moment at which subject may be destroyed.
func DestroyFrom(subject Subject) protocol.TS {
	if subject.Cause == ChannelDeleted {
		return subject.Since + protocol.TS(DeletedChannelGrace.Microseconds())
	}
	return subject.Since
}
