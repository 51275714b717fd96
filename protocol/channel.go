package protocol

import (
	"cmp"
	"time"
)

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

// ChannelOptions are what a channel's creator and owners choose, beside its name.
type ChannelOptions struct {
	Topic               string   `json:"topic,omitzero"`
	Archived            bool     `json:"archived,omitzero" doc:"It can be read and left, and its messages deleted, but nothing can be added."`
	HidesEarlierHistory bool     `json:"hides_earlier_history,omitzero" doc:"New members see nothing from before they joined."`
	Temporary           bool     `json:"temporary,omitzero" doc:"The server forgets each message once every device has it."`
	DisappearAfter      Duration `json:"disappear_after,omitzero" doc:"How long new messages last."`
}

// Channel is a conversation, as one caller sees it.
type Channel struct {
	ID   string `json:"id"`
	Kind Kind   `json:"kind" enum:"dm,group,private,public"`
	Name string `json:"name"`
	ChannelOptions
	Metadata       RawJSON `json:"metadata,omitzero"`
	CreatedBy      string  `json:"created_by"`
	CreatedTS      TS      `json:"created_ts"`
	Seq            uint64  `json:"seq" doc:"The latest event's seq."`
	TS             TS      `json:"ts" doc:"The latest event's ts."`
	MemberCount    uint64  `json:"member_count"`
	Region         string  `json:"region,omitzero" doc:"In a cluster, where the channel is stored."`
	ExpiredThrough uint64  `json:"expired_through,omitzero" doc:"Every event up to this seq has expired. A client drops any that it has."`
	PeerID         string  `json:"peer_id,omitzero" doc:"In a DM, the other user."`

	Owner        bool     `json:"owner,omitzero" doc:"The caller is an owner."`
	JoinedSeq    uint64   `json:"joined_seq,omitzero" doc:"The event that added the caller. Absent if the caller is not a member."`
	UnreadCount  uint64   `json:"unread_count" doc:"Other people's undeleted top-level messages after the caller's read cursor."`
	MentionCount uint64   `json:"mention_count" doc:"Those of them that mention the caller."`
	LastReadSeq  uint64   `json:"last_read_seq"`
	LastReadTS   TS       `json:"last_read_ts,omitzero"`
	LastMessage  *Message `json:"last_message,omitzero" doc:"The latest top-level message, without its reactions, thread or pin."`
	Preferences
}

// CreateChannelRequest creates a channel, or finds the one with this id or pair.
type CreateChannelRequest struct {
	Kind     Kind     `json:"kind" enum:"dm,group,private,public"`
	Members  []string `json:"members,omitempty" doc:"A member who creates a channel is added, as its owner. The server and admin roles are added only if listed, or to complete a DM's pair."`
	ID       string   `json:"id,omitzero" doc:"Needs the server or admin role. Generated if absent."`
	Region   string   `json:"region,omitzero" doc:"One of the workspace's allowed regions; by default its home. Needs the server or admin role."`
	Name     string   `json:"name,omitzero"`
	Topic    string   `json:"topic,omitzero"`
	Metadata RawJSON  `json:"metadata,omitzero" doc:"The app's own data."`

	HidesEarlierHistory *bool    `json:"hides_earlier_history,omitzero" doc:"New members see nothing from before they joined. By default, only in a group."`
	Temporary           bool     `json:"temporary,omitzero" doc:"For a DM or group: forget each message once every device has it, or after 30 days. It cannot be changed."`
	DisappearAfter      Duration `json:"disappear_after,omitzero" doc:"How long messages last, such as 24h or 7d."`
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
	if r.Temporary && !r.Kind.SharesReceipts() {
		return Errorf(CodeInvalidArgument, "only a dm or group can be temporary; disappear_after suits any kind")
	}
	return cmp.Or(checkUsers("members", r.Members), checkName(r.Name), checkTopic(r.Topic), checkMetadata(r.Metadata), checkLifetime(r.DisappearAfter))
}

func checkTopic(topic string) error { return checkChars("topic", topic, MaxTopicChars) }

func checkLifetime(d Duration) error {
	if d != Never && time.Duration(d) < time.Second {
		return Errorf(CodeInvalidArgument, "disappear_after is %v; the least is 1s", d)
	}
	return nil
}

// UpdateChannelRequest changes the fields that it holds.
type UpdateChannelRequest struct {
	Name     *string `json:"name,omitzero"`
	Topic    *string `json:"topic,omitzero"`
	Metadata RawJSON `json:"metadata,omitzero" doc:"Replaces the channel's metadata; null removes it."`
	Archived *bool   `json:"archived,omitzero"`

	HidesEarlierHistory *bool     `json:"hides_earlier_history,omitzero" doc:"For those who join from now on."`
	DisappearAfter      *Duration `json:"disappear_after,omitzero" doc:"For messages from now on; never turns it off. Either user of a DM may set it."`
}

// Validate checks the request against the limits.
func (r *UpdateChannelRequest) Validate() error {
	return cmp.Or(
		checkName(*cmp.Or(r.Name, new(""))),
		checkTopic(*cmp.Or(r.Topic, new(""))),
		checkMetadata(r.Metadata),
		checkLifetime(*cmp.Or(r.DisappearAfter, new(Never))),
	)
}

// ChannelDeleted is the outcome of deleting a channel.
type ChannelDeleted struct {
	ChannelID string `json:"channel_id"`
	Seq       uint64 `json:"seq" doc:"Its last event."`
}

// Member is one user's place in a channel.
type Member struct {
	UserID       string `json:"user_id"`
	Owner        bool   `json:"owner,omitzero"`
	JoinedSeq    uint64 `json:"joined_seq"`
	DeliveredSeq uint64 `json:"delivered_seq,omitzero" doc:"In DMs and groups."`
	ReadSeq      uint64 `json:"read_seq,omitzero" doc:"In DMs and groups. It stands still while the member hides read receipts."`
	Disabled     bool   `json:"disabled,omitzero" doc:"In DMs and groups, so that ticks need not wait for them."`
}

// UpdateMemberRequest makes a member an owner, or an ordinary member.
type UpdateMemberRequest struct {
	Owner *bool `json:"owner"`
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
