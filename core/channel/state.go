// Package channel holds the rules of a conversation: who may do what, and which
// events follow. It uses no clock, lock or storage; a shard does the I/O.
//
// Invariant: a command that returns an error has changed nothing.
package channel

import (
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// State is a channel as its owner holds it. The records are replaced, never changed,
// so readers can keep them.
type State struct {
	ID store.ChannelID
	store.Summary
	Members map[string]*store.Member
	// Tail is the committed events that the store may not have yet. Views share its
	// array, so it is only ever appended to or replaced.
	Tail  []*store.Event
	Facts Facts
	// typing is when each user's typing was last passed on. It is not stored.
	typing map[string]protocol.TS
}

// Command is one request to change a channel.
type Command interface {
	// decide applies the command to tx, or refuses it with a *protocol.Error.
	decide(tx *Tx) (Result, error)
	// Origin returns who asks.
	Origin() *Caller
	Keys() Keys
	// Indexed reports whether the command can change what is read from the store alone:
	// who is in the channel, or how it is found. It then commits apart from others, and
	// is acknowledged once it is projected.
	Indexed() bool
}

// Result is what a command did.
type Result struct {
	// Seq and TS name the event added, the cursor's event, or else the head.
	Seq uint64
	TS  protocol.TS
	// Changed is false if what was asked for was already so.
	Changed bool
	// Members are those added, changed or removed, and MemberCount how many there now are.
	Members     []*store.Member
	MemberCount uint64
}

// KindOf returns a stored channel's kind.
func KindOf(info *store.Info) protocol.Kind { return protocol.Kind(info.GetKind()) }
