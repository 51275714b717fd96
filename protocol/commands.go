package protocol

// Frames by which a client changes a message. Each is answered by ack, and keeps its
// place among the connection's sends to that channel.
const (
	TypeEdit   FrameType = "edit"   // [EditFrame]
	TypeDelete FrameType = "delete" // [DeleteFrame]
	TypeReact  FrameType = "react"  // [ReactFrame]
	TypePin    FrameType = "pin"    // [PinFrame]
)

// TypeTyping goes both ways, as a [TypingFrame]. It is answered only if it has an id.
const TypeTyping FrameType = "typing"

// Notices that a server sends to a user's own devices. They are not events.
const (
	TypePreferences FrameType = "preferences"  // [PreferencesNotice]
	TypeThreadState FrameType = "thread_state" // [ThreadStateNotice]
)

// MessageRef names a message.
type MessageRef struct {
	ChannelID string `json:"channel_id"`
	TS        TS     `json:"ts"`
}

// Validate checks that both parts are there.
func (r MessageRef) Validate() error {
	if r.TS == 0 {
		return Errorf(CodeInvalidArgument, "the message's ts is required")
	}
	return CheckChannelID("channel_id", r.ChannelID)
}

// EditFrame edits a message.
type EditFrame struct {
	Header
	MessageRef
	EditRequest
}

// DeleteFrame deletes a message.
type DeleteFrame struct {
	Header
	MessageRef
}

// ReactFrame adds the user's reaction to a message, or removes it.
type ReactFrame struct {
	Header
	MessageRef
	Emoji  string `json:"emoji"`
	Remove bool   `json:"remove,omitzero"`
}

// PinFrame pins a message, or unpins it.
type PinFrame struct {
	Header
	MessageRef
	Remove bool `json:"remove,omitzero"`
}

// TypingRequest is a [TypingFrame] over REST, and its answer.
type TypingRequest struct {
	ThreadTS TS `json:"thread_ts,omitzero"`
}

// TypingFrame says that a user is typing, for the next two [TypingInterval] or until
// their message comes. It is not stored, and may be dropped.
type TypingFrame struct {
	Header
	ChannelID string `json:"channel_id"`
	ThreadTS  TS     `json:"thread_ts,omitzero"`
	// UserID is the server's to fill in.
	UserID string `json:"user_id,omitzero"`
}
