package protocol

// The types of event. A client treats any frame with a channel_id and a seq, other
// than ack and receipt, as an event, so that a type it does not know still moves
// its cursor.
const (
	TypeMessage         FrameType = "message"
	TypeMessageEdited   FrameType = "message_edited"
	TypeMessageDeleted  FrameType = "message_deleted"
	TypeReactionAdded   FrameType = "reaction_added"
	TypeReactionRemoved FrameType = "reaction_removed"
	TypePinAdded        FrameType = "pin_added"
	TypePinRemoved      FrameType = "pin_removed"
	TypeChannelCreated  FrameType = "channel_created"
	TypeChannelUpdated  FrameType = "channel_updated"
	TypeChannelDeleted  FrameType = "channel_deleted"
	TypeMembersAdded    FrameType = "members_added"
	TypeMemberUpdated   FrameType = "member_updated"
	TypeMemberRemoved   FrameType = "member_removed"
	// TypeStub stands for one event that the reader may not see. It has only a seq and a ts.
	TypeStub FrameType = "stub"
	// TypeTruncated stands for the events from FromSeq to Seq, which are not replayed.
	TypeTruncated FrameType = "truncated"
)

// TruncationReason says why a range of events is not replayed.
type TruncationReason string

// The reasons for a truncated frame.
const (
	// TruncatedBeforeJoin covers what was said before this member's history begins.
	TruncatedBeforeJoin TruncationReason = "before_join"
	// TruncatedSkipped covers what max_per_channel left out. History still has it.
	TruncatedSkipped TruncationReason = "skipped"
	// TruncatedExpired covers what has disappeared or is past retention, or a temporary
	// channel has forgotten.
	TruncatedExpired TruncationReason = "expired"
)

// Event is one entry of a channel's log, the same live, in a sync and over REST.
// A replayed message has its current content; its reactions, pin and replies follow
// as events. In message_edited, the text, blocks and metadata are the message's from
// now on, and in channel_created and channel_updated the metadata is the channel's.
type Event struct {
	Type FrameType `json:"type" enum:"message,message_edited,message_deleted,reaction_added,reaction_removed,pin_added,pin_removed,channel_created,channel_updated,channel_deleted,members_added,member_updated,member_removed,stub,truncated"`
	Message
	MessageSeq uint64  `json:"message_seq,omitzero" doc:"In an event about a message: its seq."`
	MessageTS  TS      `json:"message_ts,omitzero" doc:"And its ts."`
	Emoji      string  `json:"emoji,omitzero"`
	ThreadNow  *Thread `json:"thread,omitzero" doc:"In a reply and in message_deleted: the thread afterwards. A reply leaves out reply_user_ids."`

	Kind Kind   `json:"kind,omitzero" doc:"In channel_created and channel_updated, which also give the name and all options from now on."`
	Name string `json:"name,omitzero"`
	ChannelOptions
	UserIDs []string `json:"user_ids,omitempty" doc:"Who joined, changed or left. Absent when they are more than 256."`
	Count   int      `json:"count,omitzero" doc:"How many joined or left, or now have this reaction."`
	OwnerID string   `json:"owner_id,omitzero" doc:"Who is an owner from now on. In member_updated without it, the member no longer is."`

	FromSeq uint64           `json:"from_seq,omitzero" doc:"In truncated: the first seq left out; seq is the last."`
	Reason  TruncationReason `json:"reason,omitzero" enum:"before_join,skipped,expired" doc:"In truncated."`
}

// FirstSeq returns the lowest seq that the event stands for.
func (e *Event) FirstSeq() uint64 {
	if e.Type == TypeTruncated {
		return e.FromSeq
	}
	return e.Seq
}
