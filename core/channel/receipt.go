package channel

import (
	"errors"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// ErrNeedsEvent asks the caller to fetch the receipt's event and try again with
// [MoveCursor.At] set. Nothing is fetched inside a shard's loop.
var ErrNeedsEvent = errors.New("the receipt's event is not at hand")

// MoveCursor is a receipt: it raises one of the caller's cursors.
type MoveCursor struct {
	Caller
	Request protocol.ReceiptRequest
	// At is the event at Request.Seq. It is not needed for the latest one.
	At *store.Event
}

// Keys implements [Command]. A cursor only rises, so a receipt needs none.
func (*MoveCursor) Keys() Keys { return Keys{} }

// ChangesMembers implements [Command].
func (*MoveCursor) ChangesMembers() bool { return false }

func (m *MoveCursor) decide(tx *Tx) (Result, error) {
	if err := tx.checkRead(m.Caller); err != nil {
		return Result{}, err
	}
	member, err := tx.memberOf(m.User)
	if err != nil {
		return Result{}, err
	}
	seq, status := m.Request.Seq, m.Request.Status
	if seq > tx.Head.Seq {
		return Result{}, protocol.Errorf(protocol.CodeInvalidArgument, "seq %d is past the channel's latest event, %d", seq, tx.Head.Seq)
	}
	cursor := CursorOf(member, status)
	if seq <= cursor || (status == protocol.StatusDelivered && !KindOf(tx.Info).SharesReceipts()) {
		return Result{Seq: cursor}, nil
	}
	moved := member.CloneVT()
	switch {
	case status == protocol.StatusDelivered:
		moved.DeliveredSeq = seq
		tx.stampReceipt(moved)
	case seq == tx.Head.Seq:
		tx.markRead(moved, &store.Event{Seq: seq, Ts: tx.Head.Ts, MessageCount: tx.Head.MessageCount})
	case m.At != nil:
		tx.markRead(moved, m.At)
	default:
		return Result{}, ErrNeedsEvent
	}
	tx.putMember(moved)
	tx.Receipts = append(tx.Receipts, protocol.Receipt{ChannelID: tx.ID.ID, Seq: seq, Status: status, UserID: member.UserId})
	return Result{Seq: seq, Changed: true}, nil
}

// CursorOf returns where one of a member's cursors stands.
func CursorOf(member *store.Member, status protocol.ReceiptStatus) uint64 {
	if status == protocol.StatusRead {
		return member.ReadSeq
	}
	return member.DeliveredSeq
}

// markRead moves the cursors of member, a row that nobody else has yet, up to event.
func (tx *Tx) markRead(member *store.Member, event *store.Event) *store.Member {
	member.ReadSeq, member.ReadTs, member.ReadCount = event.Seq, event.Ts, event.MessageCount
	if KindOf(tx.Info).SharesReceipts() {
		member.DeliveredSeq = max(member.DeliveredSeq, event.Seq)
	}
	tx.stampReceipt(member)
	return member
}

func (tx *Tx) stampReceipt(member *store.Member) {
	head := tx.change().Head
	head.ReceiptTime = max(head.ReceiptTime, int64(tx.Now))
	member.ReceiptTime = head.ReceiptTime
}
