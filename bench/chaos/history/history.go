// Package history is the record of a chaos run: every call that a client made, with its
// answer. It is all that the checker is given.
package history

import (
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// Op is a kind of call.
type Op string

// Calls that add an event to a channel.
const (
	Create Op = "create"
	Send   Op = "send" // Text is its idempotency key too; Target is a reply's root
	Edit   Op = "edit" // of the message at Target
	Delete Op = "delete"
	Add    Op = "add" // Member
	Remove Op = "remove"
)

// Calls that read.
const (
	Events   Op = "events"   // those after Target
	Messages Op = "messages" // the top-level ones before Target, if that is set
	Thread   Op = "thread"   // the replies to Target
	List     Op = "list"     // the caller's channels: Heads, and in Items their last messages
	Search   Op = "search"
	Download Op = "download" // of the file in the message at Target, which holds that message's first text
	// Frame is an event that came on a socket. It Began when the socket was opened.
	Frame Op = "frame"
)

// Calls that decide what is destroyed. Channel is the one channel that each bears on.
const (
	Protect Op = "protect" // a hold, or minimum retention
	Release Op = "release"
	Condemn Op = "condemn" // retention, or an erasure
	// Hidden reads a condemned channel's messages once they are due to have gone.
	Hidden Op = "hidden"
)

// The rest.
const (
	// Audit says that a connected device, with no sync owed, should by now have reached Heads.
	Audit Op = "audit"
	// Compare is a read, named by Text, whose answer has Digest and should never change.
	Compare Op = "compare"
	// Tier is a finished pass over the channels that are compared. It moved Seq events.
	Tier Op = "tier"
	// Export has the whole log of Channel at the end of the run, with every revision.
	Export Op = "export"
	// Fault is something done to the cluster, and Failure something that it should not have done.
	Fault   Op = "fault"
	Failure Op = "failure"
	Other   Op = "other"
)

// Outcome is what a client knows of a call.
type Outcome string

// The outcomes.
const (
	OK      Outcome = "ok"
	Refused Outcome = "refused"
	// Unknown may have taken effect, or may yet, at any later time.
	Unknown Outcome = "unknown"
)

// Call is one request and its answer. A retry is a call of its own.
type Call struct {
	Op Op `json:"op"`
	// Began and Ended are on the recorder's monotonic clock.
	Began   time.Duration `json:"began"`
	Ended   time.Duration `json:"ended"`
	User    string        `json:"user,omitzero"`
	Edge    string        `json:"edge,omitzero"`
	Channel string        `json:"channel,omitzero"`
	Text    string        `json:"text,omitzero"`
	Target  uint64        `json:"target,omitzero"`
	Member  string        `json:"member,omitzero"`

	Outcome Outcome       `json:"outcome"`
	Code    protocol.Code `json:"code,omitzero"`
	Error   string        `json:"error,omitzero"`
	// Seq is a sent message's, or after another write how far the log had reached.
	// The answer to an edit has none.
	Seq   uint64            `json:"seq,omitzero"`
	TS    protocol.TS       `json:"ts,omitzero"`
	Items []Item            `json:"items,omitempty"`
	Heads map[string]uint64 `json:"heads,omitempty"`
	// More says that a page has another after it, or that a list lacks a region.
	More   bool   `json:"more,omitzero"`
	Digest string `json:"digest,omitzero"`
}

// Writes reports whether the call may add an event to its channel.
func (c *Call) Writes() bool {
	return c.Op == Create || c.Op == Send || c.Op == Edit || c.Op == Delete || c.Op == Add || c.Op == Remove
}

// Item is an event, or a message as it stood.
type Item struct {
	Type    protocol.FrameType `json:"type"`
	Channel string             `json:"channel"`
	Seq     uint64             `json:"seq"`
	TS      protocol.TS        `json:"ts,omitzero"`
	User    string             `json:"user,omitzero"`
	Text    string             `json:"text,omitzero"`
	// Thread is a reply's root, and Target the message that an edit or deletion is about.
	Thread  protocol.TS `json:"thread,omitzero"`
	Target  uint64      `json:"target,omitzero"`
	Members []string    `json:"members,omitempty"`
}

// OfMessage returns what the checker needs of a message.
func OfMessage(m *protocol.Message) Item {
	return Item{Type: protocol.TypeMessage, Channel: m.ChannelID, Seq: m.Seq, TS: m.TS, User: m.UserID, Text: m.Text, Thread: m.ThreadTS}
}

// OfEvent does likewise for an event.
func OfEvent(e *protocol.Event) Item {
	item := OfMessage(&e.Message)
	item.Type, item.Target, item.Members = e.Type, e.MessageSeq, e.UserIDs
	return item
}
