package channel

import (
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// An import replays who was in a channel when, but one who has since left must not be able to
// read it meanwhile. So a join opens only a stay, and those still open at the end get a seat.

// found makes the channel.
func (run *importing) found(wanted *store.Info, founders *ImportEntry) {
	info := wanted.CloneVT()
	info.CreatedTs = max(1, info.CreatedTs)
	run.Now = protocol.TS(info.CreatedTs)
	run.putInfo(info)
	run.beginStays(&store.Event{Type: store.EventType_CHANNEL_CREATED, UserId: info.CreatedBy, UserIds: founders.Users, Info: info}, 0)
}

func (run *importing) join(entry *ImportEntry) {
	joining := slices.DeleteFunc(slices.Clone(entry.Users), func(user string) bool { return run.Members[user] != nil || run.stays[user] != nil })
	if len(joining) > 0 && checkRoom(KindOf(run.Info), len(run.Members)+len(run.stays)+len(joining)) == nil {
		run.beginStays(&store.Event{Type: store.EventType_MEMBERS_ADDED, UserId: entry.User, UserIds: joining}, entry.TS)
	} else {
		run.page.Counts.Refused += int64(len(joining))
	}
}

// beginStays dates them from since, if that is before the event, so that a hold on a user
// covers all that they received.
func (run *importing) beginStays(event *store.Event, since int64) {
	event.Imported = true
	run.append(event)
	for _, user := range event.UserIds {
		stay := OpenStay(run.newMember(user, event))
		stay.JoinedTs, run.stays[user] = store.Earlier(stay.JoinedTs, since), stay
		run.putRow(run.ID.ImportedStay(user), store.Encode(stay))
		run.putRow(store.PastChannels(run.ID.Workspace, user).Row(run.ID.ID), store.Present())
		run.Head.Leaves++
	}
}

// takeStay returns as a member one whose stay is open, and removes that. It returns nil for others.
func (run *importing) takeStay(user string) *store.Member {
	stay := run.stays[user]
	if stay == nil {
		return nil
	}
	delete(run.stays, user)
	run.putRow(run.ID.ImportedStay(user), nil)
	run.Head.Leaves++
	return &store.Member{UserId: user, JoinedSeq: stay.JoinedSeq, JoinedTs: stay.JoinedTs, HiddenThrough: stay.HiddenThrough}
}

// leave also removes a member, unless they joined here after they left there.
func (run *importing) leave(entry *ImportEntry) {
	for _, user := range entry.Users {
		event := &store.Event{Type: store.EventType_MEMBER_REMOVED, Imported: true, UserId: user, UserIds: []string{user}}
		past, member := run.takeStay(user), run.Members[user]
		switch {
		case past != nil && member != nil:
			run.recordStay(past, &store.Event{Seq: member.JoinedSeq, Ts: member.JoinedTs})
		case past != nil:
			run.recordStay(past, run.append(event))
		case member != nil && member.JoinedTs < entry.TS:
			run.appendRemoval(member, event)
			run.tell(user, resync())
		}
	}
}

func (run *importing) seat(entry *ImportEntry) {
	for _, user := range entry.Users {
		member, present := run.takeStay(user), run.Members[user]
		switch {
		case member == nil:
		case present != nil:
			run.recordStay(member, &store.Event{Seq: present.JoinedSeq, Ts: present.JoinedTs})
		default:
			member.Owner = user == run.Info.CreatedBy && KindOf(run.Info) != protocol.KindDM
			run.putMember(run.markRead(member, run.Head.Point(), false))
			run.page.Counts.Members++
		}
	}
}
