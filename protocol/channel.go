package protocol

import "cmp"

// Kind is the kind of a channel.
type Kind string

// The kinds of channel.
const (
	KindDM      Kind = "dm"
	KindGroup   Kind = "group"
	KindPrivate Kind = "private"
	KindPublic  Kind = "public"
)

// SharesReceipts reports whether members see each other's cursors.
func (k Kind) SharesReceipts() bool { return k == KindDM || k == KindGroup }

// Channel is a conversation, as one caller sees it.
type Channel struct {
	ID          string  `json:"id"`
	Kind        Kind    `json:"kind" enum:"dm,group,private,public"`
	Name        string  `json:"name"`
	Metadata    RawJSON `json:"metadata,omitzero"`
	CreatedBy   string  `json:"created_by"`
	CreatedTS   TS      `json:"created_ts"`
	Seq         uint64  `json:"seq" doc:"The latest event's seq."`
	TS          TS      `json:"ts" doc:"The latest event's ts."`
	MemberCount uint64  `json:"member_count"`
	Region      string  `json:"region,omitzero" doc:"In a cluster, where the channel is stored."`
	PeerID      string  `json:"peer_id,omitzero" doc:"In a DM, the other user."`

	JoinedSeq    uint64   `json:"joined_seq,omitzero" doc:"The event that added the caller. Absent if the caller is not a member."`
	UnreadCount  uint64   `json:"unread_count" doc:"Other people's messages after the caller's read cursor."`
	MentionCount uint64   `json:"mention_count" doc:"Those of them that mention the caller."`
	LastReadSeq  uint64   `json:"last_read_seq"`
	LastReadTS   TS       `json:"last_read_ts,omitzero"`
	LastMessage  *Message `json:"last_message,omitzero"`
}

// CreateChannelRequest creates a channel, or finds the one with this id or pair.
type CreateChannelRequest struct {
	Kind     Kind     `json:"kind" enum:"dm,group,private,public"`
	Members  []string `json:"members,omitempty" doc:"A member who creates a channel is added, as its owner. The server and admin roles are added only if listed, or to complete a DM's pair."`
	ID       string   `json:"id,omitzero" doc:"Needs the server or admin role. Generated if absent."`
	Region   string   `json:"region,omitzero" doc:"One of the workspace's allowed regions; by default its home. Needs the server or admin role."`
	Name     string   `json:"name,omitzero"`
	Metadata RawJSON  `json:"metadata,omitzero" doc:"The app's own data."`
}

// Validate checks the request against the limits.
func (r *CreateChannelRequest) Validate() error {
	switch r.Kind {
	case KindDM, KindGroup, KindPrivate, KindPublic:
	default:
		return Errorf(CodeInvalidArgument, "kind %.40q is not dm, group, private or public", r.Kind)
	}
	if r.ID != "" {
		if err := CheckChannelID("id", r.ID); err != nil {
			return err
		}
	}
	return cmp.Or(checkUsers("members", r.Members), checkName(r.Name), checkMetadata(r.Metadata))
}

// UpdateChannelRequest changes the fields that it holds.
type UpdateChannelRequest struct {
	Name     *string `json:"name,omitzero"`
	Metadata RawJSON `json:"metadata,omitzero" doc:"Replaces the channel's metadata; null removes it."`
}

// Validate checks the request against the limits.
func (r *UpdateChannelRequest) Validate() error {
	if r.Name != nil {
		if err := checkName(*r.Name); err != nil {
			return err
		}
	}
	return checkMetadata(r.Metadata)
}

// Member is one user's place in a channel.
type Member struct {
	UserID       string `json:"user_id"`
	Owner        bool   `json:"owner,omitzero"`
	JoinedSeq    uint64 `json:"joined_seq"`
	DeliveredSeq uint64 `json:"delivered_seq,omitzero" doc:"In DMs and groups."`
	ReadSeq      uint64 `json:"read_seq,omitzero" doc:"In DMs and groups."`
}

// AddMembersRequest adds users to a channel. Those already in it are left as they are.
type AddMembersRequest struct {
	UserIDs []string `json:"user_ids"`
}

// Validate checks the request against the limits.
func (r *AddMembersRequest) Validate() error {
	if len(r.UserIDs) == 0 {
		return Errorf(CodeInvalidArgument, "user_ids is required and may not be empty")
	}
	return checkUsers("user_ids", r.UserIDs)
}

// MembersChanged is the outcome of adding or removing members.
type MembersChanged struct {
	ChannelID   string   `json:"channel_id"`
	Seq         uint64   `json:"seq" doc:"The channel's latest seq."`
	MemberCount uint64   `json:"member_count"`
	Members     []Member `json:"members" doc:"Those whom this request added or removed."`
}
