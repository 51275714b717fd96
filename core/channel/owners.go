package channel

import (
	"cmp"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// SetOwner makes a member an owner, or an ordinary member.
type SetOwner struct {
	Caller `json:"-"`
	Target string
	Owner  bool
}

// Indexed implements [Command]: a large channel's members are listed from the store.
func (*SetOwner) Indexed() bool { return true }

func (s *SetOwner) decide(tx *Tx) (Result, error) {
	if err := cmp.Or(tx.checkRead(s.Caller), tx.checkOwner(s.Caller, "choose its owners"), s.allowed(s.Settings.MembersCanManageMembers, "choose owners")); err != nil {
		return Result{}, err
	}
	member := tx.Members[s.Target]
	switch {
	case member == nil:
		return Result{}, protocol.Errorf(protocol.CodeNotFound, "%q is not a member of channel %q", s.Target, tx.ID.ID)
	case KindOf(tx.Info) == protocol.KindDM:
		return Result{}, protocol.Errorf(protocol.CodeInvalidArgument, "a dm has no owners")
	case member.Owner == s.Owner:
		return tx.result(false), nil
	case tx.isLastOwner(member) && !s.Role.ManagesChannels():
		return Result{}, protocol.Errorf(protocol.CodeConflict, "%q is the only owner; make another first", s.Target)
	}
	event := &store.Event{Type: store.EventType_MEMBER_UPDATED, UserId: s.User, UserIds: []string{s.Target}}
	if s.Owner {
		event.OwnerId = s.Target
	}
	tx.append(event)
	member = tx.setOwner(member, s.Owner)
	return tx.result(true, member), nil
}

func (tx *Tx) setOwner(member *store.Member, owner bool) *store.Member {
	member = member.CloneVT()
	member.Owner = owner
	tx.putMember(member)
	return member
}

func (s *State) isLastOwner(member *store.Member) bool {
	if !member.Owner {
		return false
	}
	for _, other := range s.Members {
		if other.Owner && other != member {
			return false
		}
	}
	return true
}

// heirOf returns who becomes an owner when a member goes, or nil: the longest-standing
// member of a group or private channel that would have none. A public channel gets no
// heir, since anyone could have joined it.
func (s *State) heirOf(leaving *store.Member) (heir *store.Member) {
	if KindOf(s.Info) == protocol.KindPublic || !s.isLastOwner(leaving) {
		return nil
	}
	for _, member := range s.Members {
		if member != leaving && (heir == nil || cmp.Or(cmp.Compare(member.JoinedSeq, heir.JoinedSeq), cmp.Compare(member.UserId, heir.UserId)) < 0) {
			heir = member
		}
	}
	return heir
}
