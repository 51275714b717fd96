package channel

import (
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// recentSeqs is how many seqs a [store.Recent] holds. A badge needs no read while no
// more than that have been deleted, or mention its user, since the user last read.
const recentSeqs = 64

// findMentions fills in the members, other than author, whom an event's text mentions.
func (s *State) findMentions(c Caller, event *store.Event, author string) {
	for user := range protocol.Mentions(event.Text) {
		if member := s.Members[user]; member != nil && user != author {
			event.UserIds = append(event.UserIds, member.UserId)
		}
	}
	event.UserIds = distinct(event.UserIds)
	event.MentionsEveryone = protocol.MentionsEveryone(event.Text) && (c.Settings.MembersCanMentionAll || c.Role.ManagesChannels())
}

// namedIn returns those who count a message under their own name. One that mentions
// everyone is counted once, for the whole channel.
func namedIn(content *store.Event) []string {
	if content.GetMentionsEveryone() {
		return nil
	}
	return content.GetUserIds()
}

// recountMentions follows a change in the content of the top-level message at seq.
// Content is nil before it is sent and after it is deleted.
func (tx *Tx) recountMentions(seq uint64, was, now *store.Event) {
	if everyone := now.GetMentionsEveryone(); everyone != was.GetMentionsEveryone() {
		tx.marks().Broadcasts = tx.setMention("", tx.Marks.GetBroadcasts(), seq, everyone)
	}
	set := func(users, except []string, mentioned bool) {
		for _, user := range users {
			if _, same := slices.BinarySearch(except, user); same {
				continue
			}
			if member := tx.Members[user]; member != nil && member.ReadSeq < seq {
				member = member.CloneVT()
				member.Mentions = tx.setMention(user, member.Mentions, seq, mentioned)
				tx.putMember(member)
			}
		}
	}
	set(namedIn(was), namedIn(now), false)
	set(namedIn(now), namedIn(was), true)
}

// setMention adds seq to a user's mentions or takes it out. What recent has no room for is a row.
func (tx *Tx) setMention(user string, recent *store.Recent, seq uint64, mentioned bool) *store.Recent {
	switch {
	case mentioned:
		var fallen uint64
		if recent, fallen = withSeq(recent, seq); fallen != 0 {
			tx.journalRow(tx.ID.Mentions(user).Numbered(fallen).Holding(store.Present()))
		}
	case seq <= recent.GetFloor():
		tx.journalRow(tx.ID.Mentions(user).Numbered(seq).Holding(nil))
	case recent != nil:
		recent = &store.Recent{Floor: recent.Floor, Seqs: slices.DeleteFunc(slices.Clone(recent.Seqs), func(s uint64) bool { return s == seq })}
	}
	return recent
}

// withSeq returns recent with seq added, and the seq that it has no room for, or zero.
func withSeq(recent *store.Recent, seq uint64) (_ *store.Recent, fallen uint64) {
	if seq <= recent.GetFloor() {
		return recent, seq
	}
	place, _ := slices.BinarySearch(recent.GetSeqs(), seq)
	grown := &store.Recent{Floor: recent.GetFloor(), Seqs: slices.Insert(slices.Clone(recent.GetSeqs()), place, seq)}
	if len(grown.Seqs) > recentSeqs {
		fallen, grown.Floor, grown.Seqs = grown.Seqs[0], grown.Seqs[0], grown.Seqs[1:]
	}
	return grown, fallen
}

// above returns the part of recent after seq.
func above(recent *store.Recent, seq uint64) *store.Recent {
	if recent.GetFloor() > seq {
		return recent
	}
	if place, _ := slices.BinarySearch(recent.GetSeqs(), seq+1); place < len(recent.GetSeqs()) {
		return &store.Recent{Seqs: recent.Seqs[place:]}
	}
	return nil
}
