package channel

import (
	"strings"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

var frameTypes = [...]protocol.FrameType{
	store.EventType_MESSAGE:         protocol.TypeMessage,
	store.EventType_CHANNEL_CREATED: protocol.TypeChannelCreated,
	store.EventType_CHANNEL_UPDATED: protocol.TypeChannelUpdated,
	store.EventType_MEMBERS_ADDED:   protocol.TypeMembersAdded,
	store.EventType_MEMBER_REMOVED:  protocol.TypeMemberRemoved,
}

// PublicEvent returns a stored event as every client sees it, live or replayed.
func PublicEvent(channelID string, stored *store.Event) protocol.Event {
	event := protocol.Event{
		Type: frameTypes[stored.Type],
		Message: protocol.Message{
			ChannelID: channelID,
			Seq:       stored.Seq,
			TS:        protocol.TS(stored.Ts),
			UserID:    stored.UserId,
			Text:      stored.Text,
			ActorID:   stored.ActorId,
			Metadata:  stored.Metadata,
		},
	}
	if !strings.HasPrefix(stored.IdempotencyKey, hiddenKeyPrefix) {
		event.IdempotencyKey = stored.IdempotencyKey
	}
	for _, block := range stored.Blocks {
		event.Blocks = append(event.Blocks, block)
	}
	if info := stored.Info; info != nil {
		event.Kind, event.Name, event.Metadata = KindOf(info), info.Name, info.Metadata
	}
	if !stored.IsMessage() {
		event.Count = len(stored.UserIds)
		if event.Count <= protocol.MaxListedUsers {
			event.UserIDs = stored.UserIds
		}
	}
	return event
}

// PublicMember returns a member as the others see them.
func PublicMember(member *store.Member, withCursors bool) protocol.Member {
	public := protocol.Member{UserID: member.UserId, Owner: member.Owner, JoinedSeq: member.JoinedSeq}
	if withCursors {
		public.DeliveredSeq, public.ReadSeq = member.DeliveredSeq, member.ReadSeq
	}
	return public
}

// Public returns the channel as the view's user sees it, but for the fields that
// need history: MentionCount and LastMessage.
func (v *View) Public() protocol.Channel {
	public := protocol.Channel{
		ID:          v.ID.ID,
		Kind:        KindOf(v.Info),
		Name:        v.Info.Name,
		Metadata:    v.Info.Metadata,
		CreatedBy:   v.Info.CreatedBy,
		CreatedTS:   protocol.TS(v.Info.CreatedTs),
		Seq:         v.Head.Seq,
		TS:          protocol.TS(v.Head.Ts),
		MemberCount: v.Head.MemberCount,
		Region:      v.Region,
		JoinedSeq:   v.Member.GetJoinedSeq(),
		UnreadCount: v.Unread(),
		LastReadSeq: v.Member.GetReadSeq(),
		LastReadTS:  protocol.TS(v.Member.GetReadTs()),
	}
	for _, user := range v.Info.Pair {
		if v.Member != nil && user != v.Member.UserId {
			public.PeerID = user
		}
	}
	return public
}
