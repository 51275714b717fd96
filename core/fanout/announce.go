package fanout

import (
	"maps"
	"math"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// Audience remembers the sessions of one channel's members until someone connects,
// disconnects, joins or leaves. The zero value remembers nothing.
type Audience struct {
	version uint64 // the directory's, when edges was filled
	edges   map[relay.Edge][]relay.SessionID
}

func (a *Audience) refresh(sessions *directory.Directory, workspace string, members map[string]*store.Member) {
	version := sessions.Version()
	if a.edges != nil && a.version == version {
		return
	}
	a.version, a.edges = version, make(map[relay.Edge][]relay.SessionID, len(a.edges))
	directory.VisitUsers(sessions, workspace, members, func(to directory.Address) {
		a.edges[to.Edge] = append(a.edges[to.Edge], to.Session)
	})
	// Sessions with near numbers lie near each other in memory, the kernel's too.
	for _, ids := range a.edges {
		slices.Sort(ids)
	}
}

// Announce queues a committed transaction's events and notices. A change of members
// must be the transaction's only event: it goes to those who joined or left too, and
// they may see nothing that came before or after.
func (b *Batch) Announce(sessions *directory.Directory, audience *Audience, tx *channel.Tx) {
	b.stream = tx.ID.Hash() | 1 // zero is for replies
	defer func() { b.stream = 0 }()
	a := announcement{b, sessions, audience, tx}
	if tx.Imports {
		*audience = Audience{}
	} else if events := tx.Change.GetEvents(); len(events) > 0 {
		a.sendEvents(events)
	}
	// Notices for everyone go in one delivery, which keeps the order of those about one user.
	for _, notice := range tx.Notices {
		if notice.To == "" && notice.Except == "" {
			b.encode(notice.Frame)
		}
	}
	if len(b.scratch) > 0 {
		a.toMembers(b.takeFrames(), nil)
	}
	for _, notice := range tx.Notices {
		if notice.To != "" {
			b.encode(notice.Frame)
			a.toUser(notice.To, b.takeFrames())
		} else if notice.Except != "" {
			b.encode(notice.Frame)
			a.toMembers(b.takeFrames(), []string{notice.Except})
		}
	}
}

type announcement struct {
	*Batch
	sessions *directory.Directory
	audience *Audience
	*channel.Tx
}

func (a announcement) sendEvents(events []*store.Event) {
	oldestTarget := uint64(math.MaxUint64)
	var deleted map[uint64]bool
	for _, event := range events {
		switch event.Type {
		case store.EventType_CHANNEL_CREATED, store.EventType_MEMBERS_ADDED, store.EventType_MEMBER_REMOVED:
			*a.audience = Audience{}
		case store.EventType_MESSAGE_DELETED:
			if deleted == nil {
				deleted = make(map[uint64]bool)
			}
			deleted[event.TargetSeq] = true
		}
		if event.TargetSeq != 0 {
			oldestTarget = min(oldestTarget, event.TargetSeq)
		}
	}
	latecomers := a.sendToLatecomers(events, oldestTarget, deleted)
	frames := a.encodeEvents(events, 0, deleted)
	a.toMembers(frames, latecomers)
	if events[0].Type == store.EventType_MEMBER_REMOVED {
		a.toUser(events[0].UserIds[0], frames)
	}
}

// sendToLatecomers gives their own copy to the members whose history begins after a
// message that the events concern, and returns those members.
func (a announcement) sendToLatecomers(events []*store.Event, oldestTarget uint64, deleted map[uint64]bool) (users []string) {
	if oldestTarget > a.Head.HiddenThrough {
		return nil
	}
	// Those who have the same events hidden share a copy.
	var targets []uint64
	for _, event := range events {
		targets = append(targets, event.TargetSeq)
	}
	slices.Sort(targets)
	copies := make(map[int][]byte)
	for user, member := range a.Members {
		if member.HiddenThrough >= oldestTarget {
			hidden, _ := slices.BinarySearch(targets, member.HiddenThrough+1)
			if copies[hidden] == nil {
				copies[hidden] = a.encodeEvents(events, member.HiddenThrough, deleted)
			}
			a.toUser(user, copies[hidden])
			users = append(users, user)
		}
	}
	return users
}

// encodeEvents also withholds an edit whose message the same commit deletes: that
// deletion has been acknowledged.
func (a announcement) encodeEvents(events []*store.Event, hiddenThrough uint64, deleted map[uint64]bool) []byte {
	for _, stored := range events {
		target := stored.TargetSeq
		if target != 0 && (target <= hiddenThrough || (deleted[target] && stored.Type == store.EventType_MESSAGE_EDITED)) {
			a.event = channel.Stub(a.ID.ID, stored)
		} else {
			a.event = channel.PublicEvent(a.ID.ID, stored)
		}
		a.encode(&a.event)
	}
	a.event = protocol.Event{}
	return a.takeFrames()
}

func (a announcement) toMembers(frames []byte, except []string) {
	audience := a.audience
	if except != nil {
		// Taking their sessions out of the usual audience would miss one that opened meanwhile.
		others := maps.Clone(a.Members)
		for _, user := range except {
			delete(others, user)
		}
		audience = new(Audience)
		audience.refresh(a.sessions, a.ID.Workspace, others)
	} else {
		audience.refresh(a.sessions, a.ID.Workspace, a.Members)
	}
	for edge, ids := range audience.edges {
		a.add(edge, ids, frames)
	}
}

func (a announcement) toUser(user string, frames []byte) {
	a.sessions.VisitUser(a.ID.Workspace, user, func(to directory.Address) { a.toSession(to, frames) })
}
