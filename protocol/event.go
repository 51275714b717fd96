package protocol

// The types of event. A client treats any frame with a channel_id and a seq, other
// than ack and receipt, as an event, so that a type it does not know still moves
// its cursor.
const (
	TypeMessage        FrameType = "message"
	TypeChannelCreated FrameType = "channel_created"
	TypeChannelUpdated FrameType = "channel_updated"
	TypeMembersAdded   FrameType = "members_added"
	TypeMemberRemoved  FrameType = "member_removed"
	// TypeTruncated stands for the events from FromSeq to Seq, which are not replayed.
	TypeTruncated FrameType = "truncated"
)

// TruncationReason says why a range of events is not replayed.
type TruncationReason string

// The reasons for a truncated frame.
const (
	// TruncatedBeforeJoin covers what a group said before this member joined.
	TruncatedBeforeJoin TruncationReason = "before_join"
	// TruncatedSkipped covers what max_per_channel left out. History still has it.
	TruncatedSkipped TruncationReason = "skipped"
)

// Event is one entry of a channel's log, the same live, in a sync and over REST.
// Metadata is the channel's in channel_created and channel_updated.
type Event struct {
	Type FrameType `json:"type" enum:"message,channel_created,channel_updated,members_added,member_removed,truncated"`
	Message
	Kind    Kind             `json:"kind,omitzero" doc:"In channel_created."`
	Name    string           `json:"name,omitzero" doc:"In channel_created and channel_updated: the name from now on."`
	UserIDs []string         `json:"user_ids,omitempty" doc:"Who joined or left. Absent when they are more than 256."`
	Count   int              `json:"count,omitzero" doc:"How many joined or left."`
	FromSeq uint64           `json:"from_seq,omitzero" doc:"In truncated: the first seq left out; seq is the last."`
	Reason  TruncationReason `json:"reason,omitzero" enum:"before_join,skipped" doc:"In truncated."`
}

// FirstSeq returns the lowest seq that the event stands for.
func (e *Event) FirstSeq() uint64 {
	if e.Type == TypeTruncated {
		return e.FromSeq
	}
	return e.Seq
}
