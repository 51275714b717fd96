package channel

import (
	"cmp"

	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// MoveCursor is a receipt: it raises one of the caller's cursors.
type MoveCursor struct {
	Caller `json:"-"`
	reads
	Request protocol.ReceiptRequest
}

// Keys implements [Command]. A cursor only rises, so a receipt needs none.
func (*MoveCursor) Keys() Keys { return Keys{} }

func (m *MoveCursor) decide(tx *Tx) (Result, error) {
	member, err := tx.ownRow(m.Caller)
	if err != nil {
		return Result{}, err
	}
	seq, status, kind := m.Request.Seq, m.Request.Status, KindOf(tx.Info)
	if seq > tx.Head.Seq {
		return Result{}, protocol.Errorf(protocol.CodeInvalidArgument, "seq %d is past the channel's latest event, %d", seq, tx.Head.Seq)
	}
	if tx.Busy && kind == protocol.KindGroup {
		return Result{}, overload.Refusal()
	}
	cursor, device := cursorOf(member, status), cmp.Or(m.Device, m.Request.Device)
	rises := seq > cursor && (status == protocol.StatusRead || kind.SharesReceipts())
	reads := status == protocol.StatusRead && (rises || (seq == cursor && member.Preferences.GetMarkedUnread()))
	deviceRises := tx.Info.Temporary && seq > deviceCursor(member, device)
	var point *store.Point
	if reads {
		point = tx.pointAt(seq)
	}
	if err := tx.doneReading(); err != nil || (!rises && !reads && !deviceRises) {
		return Result{Seq: cursor}, err
	}
	moved := member.CloneVT()
	if reads {
		tx.markRead(moved, point, m.HidesReads)
	} else if rises {
		moved.DeliveredSeq = seq
		tx.stampReceipt(moved)
	}
	if deviceRises {
		tx.raiseDevice(moved, device, seq)
	}
	tx.putMember(moved)
	if rises {
		tx.announceReceipt(protocol.Receipt{ChannelID: tx.ID.ID, Seq: seq, Status: status, UserID: m.User}, moved, member.DeliveredSeq)
	}
	return Result{Seq: cursorOf(moved, status), Changed: true}, nil
}

// announceReceipt tells only the reader's own devices, but in a DM or group.
func (tx *Tx) announceReceipt(receipt protocol.Receipt, member *store.Member, wasDelivered uint64) {
	notice := func() any {
		return &protocol.ReceiptNotice{Header: protocol.Header{Type: protocol.TypeReceipt}, Receipt: receipt}
	}
	if !KindOf(tx.Info).SharesReceipts() || (receipt.Status == protocol.StatusRead && member.HidesReads) {
		tx.tell(member.UserId, notice())
		if receipt.Status = protocol.StatusDelivered; member.DeliveredSeq == wasDelivered {
			return
		}
	}
	tx.Notices = append(tx.Notices, Notice{Frame: notice()})
}

func cursorOf(member *store.Member, status protocol.ReceiptStatus) uint64 {
	if status == protocol.StatusRead {
		return member.ReadSeq
	}
	return member.DeliveredSeq
}

// shownReadSeq returns the read cursor that other members see.
func shownReadSeq(member *store.Member) uint64 {
	if member.HidesReads {
		return member.ShownReadSeq
	}
	return member.ReadSeq
}

func (tx *Tx) pointAt(seq uint64) *store.Point {
	period := tx.Marks.ExpiredIn(seq)
	switch {
	case seq == tx.Head.Seq:
		return tx.Head.Point()
	case seq > 0 && seq == tx.Marks.ColdThrough():
		return tx.Marks.Cold.Last
	case period == nil:
		return tx.event(seq).Point()
	case seq == period.Expired.Seq:
		return period.Expired
	}
	// What has expired is not unread wherever in it the cursor stands.
	return &store.Point{Seq: seq, Ts: period.Start.GetTs(), MessageCount: period.Start.GetMessageCount()}
}

// markRead moves the cursors of member, a row that nobody else has yet, up to a point.
func (tx *Tx) markRead(member *store.Member, to *store.Point, hidden bool) *store.Member {
	if member.ShownReadSeq = shownReadSeq(member); !hidden {
		member.ShownReadSeq = 0
	}
	member.HidesReads = hidden
	member.ReadSeq, member.ReadTs, member.ReadCount = to.Seq, max(member.ReadTs, to.Ts), max(member.ReadCount, to.MessageCount)
	member.Mentions = above(member.Mentions, to.Seq)
	delivers := KindOf(tx.Info).SharesReceipts() && to.Seq > member.DeliveredSeq
	if delivers {
		member.DeliveredSeq = to.Seq
	}
	// The time of a hidden read would give it away.
	if hidden && !delivers {
		member.HiddenReadTime = max(member.HiddenReadTime, int64(tx.Now))
	} else {
		tx.stampReceipt(member)
	}
	if preferences := member.Preferences; preferences.GetMarkedUnread() {
		preferences.MarkedUnread, preferences.UnreadFromTs = false, 0
		tx.announcePreferences(member)
	}
	return member
}

func (tx *Tx) stampReceipt(member *store.Member) {
	head := tx.change().Head
	head.ReceiptTime = max(head.ReceiptTime, int64(tx.Now))
	member.ReceiptTime = head.ReceiptTime
}
