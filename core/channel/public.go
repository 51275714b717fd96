package channel

import (
	"slices"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

var frameTypes = [...]protocol.FrameType{
	store.EventType_MESSAGE:          protocol.TypeMessage,
	store.EventType_REPLY:            protocol.TypeMessage,
	store.EventType_MESSAGE_EDITED:   protocol.TypeMessageEdited,
	store.EventType_MESSAGE_DELETED:  protocol.TypeMessageDeleted,
	store.EventType_REACTION_ADDED:   protocol.TypeReactionAdded,
	store.EventType_REACTION_REMOVED: protocol.TypeReactionRemoved,
	store.EventType_PIN_ADDED:        protocol.TypePinAdded,
	store.EventType_PIN_REMOVED:      protocol.TypePinRemoved,
	store.EventType_CHANNEL_CREATED:  protocol.TypeChannelCreated,
	store.EventType_CHANNEL_UPDATED:  protocol.TypeChannelUpdated,
	store.EventType_CHANNEL_DELETED:  protocol.TypeChannelDeleted,
	store.EventType_MEMBERS_ADDED:    protocol.TypeMembersAdded,
	store.EventType_MEMBER_UPDATED:   protocol.TypeMemberUpdated,
	store.EventType_MEMBER_REMOVED:   protocol.TypeMemberRemoved,
}

// FrameTypeOf returns what clients call an event's type.
func FrameTypeOf(stored *store.Event) protocol.FrameType { return frameTypes[stored.Type] }

// publicContent returns the fields that a message and an event have in common.
func publicContent(channelID string, stored *store.Event) protocol.Message {
	m := protocol.Message{
		ChannelID:  channelID,
		Seq:        stored.Seq,
		TS:         protocol.TS(stored.Ts),
		UserID:     stored.UserId,
		Text:       stored.Text,
		ActorID:    stored.ActorId,
		Metadata:   stored.Metadata,
		ThreadTS:   protocol.TS(stored.ThreadTs),
		ExpiresTS:  protocol.TS(stored.ExpiresTs),
		EditedTS:   protocol.TS(stored.EditedTs),
		OriginalTS: protocol.TS(stored.OriginalTs),
		Imported:   stored.Imported,
	}
	if !strings.HasPrefix(stored.IdempotencyKey, hiddenKeyPrefix) {
		m.IdempotencyKey = stored.IdempotencyKey
	}
	for _, block := range stored.Blocks {
		m.Blocks = append(m.Blocks, block)
	}
	for _, f := range stored.Files {
		m.Files = append(m.Files, protocol.File{
			ID: f.Id, Name: f.Name, Size: f.Size, ContentType: f.ContentType, Width: int(f.Width), Height: int(f.Height), HasThumbnail: f.HasThumbnail,
		})
	}
	return m
}

// StoredFile returns a file as a message keeps it.
func StoredFile(f protocol.File) *store.File {
	return &store.File{Id: f.ID, Name: f.Name, Size: f.Size, ContentType: f.ContentType, Width: uint32(f.Width), Height: uint32(f.Height), HasThumbnail: f.HasThumbnail}
}

// PublicEvent returns an event as clients see it when it happens.
func PublicEvent(channelID string, stored *store.Event) protocol.Event {
	event := protocol.Event{Type: frameTypes[stored.Type], Message: publicContent(channelID, stored)}
	switch {
	case stored.IsMessage():
	case stored.IsPost():
		event.ThreadNow = &protocol.Thread{ReplyCount: stored.Count, LastReplyTS: event.TS}
	case stored.TargetSeq != 0:
		event.MessageSeq, event.MessageTS, event.Emoji, event.Count = stored.TargetSeq, protocol.TS(stored.TargetTs), stored.Emoji, int(stored.Count)
		if stored.Thread != nil {
			event.ThreadNow = new(publicThread(stored.Thread))
		}
	default:
		if info := stored.Info; info != nil {
			event.Kind, event.Name, event.Metadata, event.ChannelOptions = KindOf(info), info.Name, info.Metadata, publicOptions(info)
		}
		if event.Count, event.OwnerID = len(stored.UserIds), stored.OwnerId; event.Count <= protocol.MaxListedUsers {
			event.UserIDs = stored.UserIds
		}
	}
	return event
}

// Stub returns what stands for an event that may not be seen.
func Stub(channelID string, stored *store.Event) protocol.Event {
	return protocol.Event{Type: protocol.TypeStub, Message: protocol.Message{ChannelID: channelID, Seq: stored.Seq, TS: protocol.TS(stored.Ts), Imported: stored.Imported}}
}

// Subject returns the seq of the message that an event is or concerns, or zero.
func Subject(event *store.Event) uint64 {
	if event.IsPost() {
		return event.Seq
	}
	return event.TargetSeq
}

// Replayed returns an event as the caller may see it now, given the overlay of its [Subject].
func (v *View) Replayed(c Caller, stored *store.Event, overlay *store.Overlay) protocol.Event {
	var hidden bool
	switch {
	case stored.IsPost():
		if hidden = !Listed(overlay); !hidden {
			event := PublicEvent(v.ID.ID, Current(stored, overlay))
			event.Deleted = overlay.GetDeleted()
			return event
		}
	case stored.Erased:
		hidden = true
	case stored.Type == store.EventType_MESSAGE_DELETED:
		hidden = stored.TargetSeq <= v.HiddenThrough(c)
	case stored.TargetSeq != 0:
		superseded := stored.Type == store.EventType_MESSAGE_EDITED && overlay.GetEdit().GetSeq() != stored.Seq
		hidden = superseded || slices.Contains(overlay.GetWithdrawn(), stored.Seq) || overlay.GetDeleted() || !v.Shows(c, stored.TargetSeq)
	}
	if hidden {
		return Stub(v.ID.ID, stored)
	}
	return PublicEvent(v.ID.ID, stored)
}

// PublicMessage returns a [Listed] message as it now stands.
func PublicMessage(channelID string, posted *store.Event, overlay *store.Overlay) protocol.Message {
	m := publicContent(channelID, Current(posted, overlay))
	if overlay != nil {
		m.Deleted, m.Thread, m.PinnedBy = overlay.Deleted, publicThread(overlay.Thread), overlay.PinnedBy
		for _, reaction := range overlay.Reactions {
			m.Reactions = append(m.Reactions, protocol.Reaction{Emoji: reaction.Emoji, Count: reaction.Count, UserIDs: reaction.UserIds})
		}
	}
	return m
}

func publicThread(thread *store.Thread) protocol.Thread {
	public := protocol.Thread{ReplyCount: thread.GetCount(), LastReplyTS: protocol.TS(thread.GetLastTs())}
	for _, replier := range thread.GetRepliers() {
		public.ReplyUserIDs = append(public.ReplyUserIDs, replier.UserId)
	}
	return public
}

// PublicFollow returns a user's place in a thread.
func PublicFollow(channelID string, follow *store.Follow) protocol.ThreadState {
	return protocol.ThreadState{ChannelID: channelID, ThreadTS: protocol.TS(follow.ThreadTs), Following: follow.Following, LastReadSeq: follow.ReadSeq}
}

func publicOptions(info *store.Info) protocol.ChannelOptions {
	return protocol.ChannelOptions{
		Topic: info.Topic, Archived: info.Archived, HidesEarlierHistory: info.HidesEarlierHistory, Temporary: info.Temporary,
		DisappearAfter: protocol.Duration(time.Duration(info.DisappearAfter) * time.Microsecond),
	}
}

// PublicMember returns a member without their cursors.
func PublicMember(member *store.Member) protocol.Member {
	return protocol.Member{UserID: member.UserId, Owner: member.Owner, JoinedSeq: member.JoinedSeq}
}

// PublicMember returns a member as the view's user sees them.
func (v *View) PublicMember(member *store.Member) protocol.Member {
	public := PublicMember(member)
	if KindOf(v.Info).SharesReceipts() {
		public.DeliveredSeq, public.ReadSeq = member.DeliveredSeq, v.readSeqOf(member)
	}
	return public
}

// Public returns the channel as the view's user sees it, without its counts or last message.
func (v *View) Public(now protocol.TS) protocol.Channel {
	public := protocol.Channel{
		ID:             v.ID.ID,
		Kind:           KindOf(v.Info),
		Name:           v.Info.Name,
		ChannelOptions: publicOptions(v.Info),
		Metadata:       v.Info.Metadata,
		CreatedBy:      v.Info.CreatedBy,
		CreatedTS:      protocol.TS(v.Info.CreatedTs),
		Seq:            v.Head.Seq,
		TS:             protocol.TS(v.Head.Ts),
		MemberCount:    v.Head.MemberCount,
		Region:         v.Region,
		ExpiredThrough: v.Marks.HiddenPrefix(),
		Owner:          v.Member.GetOwner(),
		JoinedSeq:      v.Member.GetJoinedSeq(),
		LastReadSeq:    v.Member.GetReadSeq(),
		LastReadTS:     protocol.TS(v.Member.GetReadTs()),
		Preferences:    v.Preferences(now),
	}
	for _, user := range v.Info.Pair {
		if v.Member != nil && user != v.Member.UserId {
			public.PeerID = user
		}
	}
	return public
}

// Preferences returns those of the view's user.
func (v *View) Preferences(now protocol.TS) protocol.Preferences {
	return publicPreferences(v.Member.GetPreferences(), v.Head, now)
}

// LastMessage returns the latest top-level message that the caller may see, or nil.
func (v *View) LastMessage(c Caller) *protocol.Message {
	if v.Last.GetSeq() <= v.HiddenThrough(c) {
		return nil
	}
	return new(publicContent(v.ID.ID, v.Last))
}
