package channel

import (
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// View is a channel at one committed moment, as it concerns one user. It holds
// everything acknowledged before it was asked for.
type View struct {
	ID store.ChannelID
	// Asked is when this process asked for the view.
	Asked time.Time
	// Region is where the channel is stored, in a cluster.
	Region string
	// Unreachable names the regions that could hold the channel and did not answer.
	// If there are any, nothing below is known.
	Unreachable []string
	// Seat has no Member once the channel is deleted.
	store.Seat
	// Members is everyone in a DM or group, in no order, if the [Query] asked.
	Members []*store.Member
	// Tail is the latest events, and Rows the latest changes to rows, in order. The
	// store may not have them yet.
	Tail []*store.Event
	Rows []*store.Row
	// ColdFailure, if set, kept the owner from finding which cold events have just expired,
	// so none of them may be read.
	ColdFailure *protocol.Error
}

// Query says whom a [View] is for.
type Query struct {
	User string
	// WithMembers asks for the members of each DM and group in which a cursor moved
	// after MovedAfter.
	WithMembers bool
	MovedAfter  protocol.TS
	// Brief says that no history will be read but for a [Badge] that is not whole, so
	// other views may lack their Tail and Rows.
	Brief bool
}

// WantsMembers reports whether v is to have its Members filled.
func (q Query) WantsMembers(v *View) bool {
	return q.WithMembers && KindOf(v.Info).SharesReceipts() && v.Head.ReceiptTime > int64(q.MovedAfter)
}

// CheckRead returns nil if the caller, whose view this is, may read the channel.
func (v *View) CheckRead(c Caller) error {
	if len(v.Unreachable) > 0 {
		return RegionsDown(v.Unreachable...)
	}
	return checkRead(c, v.ID.ID, v.Info, v.Member)
}

// RegionsDown returns the refusal of a request that needs regions which did not answer.
func RegionsDown(regions ...string) *protocol.Error {
	return protocol.Errorf(protocol.CodeUnavailable, "region %s did not answer", strings.Join(regions, " and "))
}

// StoredThrough returns the seq up to which events must be read from the store.
func (v *View) StoredThrough() uint64 { return v.Head.GetSeq() - uint64(len(v.Tail)) }

// HiddenThrough returns the seq up to which events are hidden from the caller.
func (v *View) HiddenThrough(c Caller) uint64 { return hiddenThrough(c, v.Member) }

// Shows reports whether the event at seq is neither hidden from the caller nor expired.
func (v *View) Shows(c Caller, seq uint64) bool {
	return seq > v.HiddenThrough(c) && seq <= v.Head.Seq && v.Marks.ExpiredIn(seq) == nil
}

// Receipts returns the cursors that the user may see and that moved after since.
func (v *View) Receipts(since protocol.TS) []protocol.Receipt {
	members := v.Members
	if members == nil && v.Member != nil {
		members = []*store.Member{v.Member}
	}
	var receipts []protocol.Receipt
	for _, member := range members {
		own := member.UserId == v.Member.GetUserId()
		if member.ReceiptTime <= int64(since) && (!own || member.HiddenReadTime <= int64(since)) {
			continue
		}
		receipt := protocol.Receipt{ChannelID: v.ID.ID, UserID: member.UserId, Status: protocol.StatusRead, Seq: v.readSeqOf(member)}
		receipts = append(receipts, receipt)
		if member.DeliveredSeq > receipt.Seq {
			receipt.Status, receipt.Seq = protocol.StatusDelivered, member.DeliveredSeq
			receipts = append(receipts, receipt)
		}
	}
	return receipts
}

// readSeqOf returns a member's read cursor as the view's user sees it.
func (v *View) readSeqOf(member *store.Member) uint64 {
	if member.UserId == v.Member.GetUserId() {
		return member.ReadSeq
	}
	return shownReadSeq(member)
}
