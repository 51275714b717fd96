package channel

import (
	"cmp"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// joinChunk bounds the users that one commit adds. It is above the size of a
// group, so a join that would overfill one fails whole.
const joinChunk = 2000

// AddMembers adds users to a channel; a user joins a public one by adding themself.
type AddMembers struct {
	Caller `json:"-"`
	Users  []string // distinct
}

// NewAddMembers splits a join into commands that each fit one commit.
func NewAddMembers(caller Caller, users []string) []*AddMembers {
	var commands []*AddMembers
	for chunk := range slices.Chunk(distinct(slices.Clone(users)), joinChunk) {
		commands = append(commands, &AddMembers{caller, chunk})
		if caller.RelayKey != "" {
			caller.RelayKey += "+" // each command needs its own
		}
	}
	return commands
}

// Indexed implements [Command].
func (*AddMembers) Indexed() bool { return true }

func (a *AddMembers) decide(tx *Tx) (Result, error) {
	if err := tx.checkMayChange(a.Caller, a.Users); err != nil {
		return Result{}, err
	}
	joining := slices.DeleteFunc(slices.Clone(a.Users), func(user string) bool { return tx.Members[user] != nil })
	if len(joining) == 0 {
		return tx.result(false), nil
	}
	if err := cmp.Or(tx.checkNotArchived(), checkRoom(KindOf(tx.Info), len(tx.Members)+len(joining))); err != nil {
		return Result{}, err
	}
	event := tx.append(&store.Event{Type: store.EventType_MEMBERS_ADDED, UserId: a.User, UserIds: joining})
	added := make([]*store.Member, len(joining))
	for i, user := range joining {
		added[i] = tx.newMember(user, event)
		tx.putMember(added[i])
	}
	return tx.result(true, added...), nil
}

// RemoveMember takes a user out of a channel; a user leaves by removing themself.
type RemoveMember struct {
	Caller `json:"-"`
	Target string
}

// Indexed implements [Command].
func (*RemoveMember) Indexed() bool { return true }

func (r *RemoveMember) decide(tx *Tx) (Result, error) {
	users := []string{r.Target}
	if err := tx.checkMayChange(r.Caller, users); err != nil {
		return Result{}, err
	}
	member := tx.Members[r.Target]
	if member == nil {
		return tx.result(false), nil
	}
	tx.appendRemoval(member, &store.Event{Type: store.EventType_MEMBER_REMOVED, UserId: r.User, UserIds: users})
	return tx.result(true, member), nil
}

func (tx *Tx) appendRemoval(member *store.Member, event *store.Event) {
	heir := tx.heirOf(member)
	event.OwnerId = heir.GetUserId()
	tx.endStay(member, tx.append(event))
	if heir != nil {
		tx.setOwner(heir, true)
	}
	tx.recheckDelivery()
}

// endStay removes a member, and keeps a record of their time in the channel.
func (tx *Tx) endStay(member *store.Member, left *store.Event) {
	tx.recordStay(member, left)
	tx.putMember(&store.Member{UserId: member.UserId, Removed: true})
}

func (tx *Tx) recordStay(member *store.Member, left *store.Event) {
	user := member.UserId
	stay := &store.Stay{JoinedSeq: member.JoinedSeq, JoinedTs: member.JoinedTs, HiddenThrough: member.HiddenThrough, LeftSeq: left.Seq, LeftTs: left.Ts}
	tx.journalRow(tx.ID.Stays().Row(user + "\x00" + store.Number(member.JoinedSeq)).Holding(store.Encode(stay)))
	tx.journalRow(store.PastChannels(tx.ID.Workspace, user).Row(tx.ID.ID).Holding(store.Present()))
	tx.Head.Leaves++
}

// checkMayChange returns nil if the caller may add or remove users. Whoever can
// read a channel may join or leave it: only a public one can be read from outside.
func (s *State) checkMayChange(c Caller, users []string) error {
	if err := s.checkRead(c); err != nil {
		return err
	}
	if KindOf(s.Info) == protocol.KindDM {
		return protocol.Errorf(protocol.CodeForbidden, "a dm's two users cannot be changed; either can hide it")
	}
	if len(users) == 1 && users[0] == c.User {
		return nil
	}
	return cmp.Or(
		s.checkOwner(c, "add or remove other members"),
		c.allowed(c.Settings.MembersCanManageMembers, "add or remove other members"),
	)
}

func checkRoom(kind protocol.Kind, members int) error {
	if kind == protocol.KindGroup && members > protocol.MaxGroupMembers {
		return protocol.Errorf(protocol.CodeGroupFull, "a group holds at most %d members; use a private channel for more", protocol.MaxGroupMembers)
	}
	return nil
}

// newMember returns the row of a user who joins by event, with nothing unread.
func (tx *Tx) newMember(user string, event *store.Event) *store.Member {
	member := &store.Member{UserId: user, JoinedSeq: event.Seq, JoinedTs: event.Ts}
	if tx.Info.HidesEarlierHistory {
		member.HiddenThrough = event.Seq - 1
		tx.Head.HiddenThrough = member.HiddenThrough
	}
	return tx.markRead(member, event.Point(), false)
}
