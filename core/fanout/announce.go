package fanout

import (
	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// Audience remembers the sessions of one channel's members until someone connects,
// disconnects, joins or leaves. The zero value remembers nothing.
type Audience struct {
	version uint64 // the directory's, when edges was filled
	edges   map[relay.Edge][]relay.SessionID
}

func (a *Audience) refresh(sessions *directory.Directory, state *channel.State) {
	version := sessions.Version()
	if a.edges != nil && a.version == version {
		return
	}
	a.version, a.edges = version, make(map[relay.Edge][]relay.SessionID, len(a.edges))
	directory.VisitUsers(sessions, state.ID.Workspace, state.Members, func(to directory.Address) {
		a.edges[to.Edge] = append(a.edges[to.Edge], to.Session)
	})
}

// Announce queues a committed transaction's events and receipts. A change of
// members must be the transaction's only event: it goes to those who joined or
// left too, and they may see nothing that came before or after.
func (b *Batch) Announce(sessions *directory.Directory, audience *Audience, tx *channel.Tx) {
	b.stream = tx.ID.Hash() | 1 // zero is for replies
	defer func() { b.stream = 0 }()
	var event protocol.Event
	var left []string
	for _, stored := range tx.Change.Events {
		event = channel.PublicEvent(tx.ID.ID, stored)
		b.encode(&event)
		switch event.Type {
		case protocol.TypeMemberRemoved:
			left, *audience = stored.UserIds, Audience{}
		case protocol.TypeChannelCreated, protocol.TypeMembersAdded:
			*audience = Audience{}
		}
	}
	shared := channel.KindOf(tx.Info).SharesReceipts()
	if shared {
		for _, receipt := range tx.Receipts {
			b.encode(notice(receipt))
		}
	}
	if len(b.scratch) > 0 {
		frames := b.takeFrames()
		audience.refresh(sessions, tx.State)
		for edge, ids := range audience.edges {
			b.add(edge, ids, frames)
		}
		for _, user := range left {
			b.toUser(sessions, tx.ID.Workspace, user, frames)
		}
	}
	if !shared {
		for _, receipt := range tx.Receipts {
			b.encode(notice(receipt))
			b.toUser(sessions, tx.ID.Workspace, receipt.UserID, b.takeFrames())
		}
	}
}

func notice(receipt protocol.Receipt) *protocol.ReceiptNotice {
	return &protocol.ReceiptNotice{Header: protocol.Header{Type: protocol.TypeReceipt}, Receipt: receipt}
}

func (b *Batch) toUser(sessions *directory.Directory, workspace, user string, frames []byte) {
	sessions.VisitUser(workspace, user, func(to directory.Address) { b.toSession(to, frames) })
}
