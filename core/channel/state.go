// Package channel holds the rules of a conversation: who may do what, and which
// events follow. It uses no clock, lock or storage; a shard does the I/O.
//
// Invariant: a command that returns an error has changed nothing.
package channel

import (
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// A bucket is sealed by the first event that finds it this large or this old, so
// none is huge and none is empty.
const (
	bucketBytes = 16 << 20
	bucketAge   = 7 * 24 * time.Hour
)

// State is a channel as its owner holds it. Info and Head are nil until it exists.
// The records are replaced, never changed, so readers can keep them.
type State struct {
	ID      store.ChannelID
	Info    *store.Info
	Head    *store.Head
	Members map[string]*store.Member
}

// Command is one request to change a channel.
type Command interface {
	// decide applies the command to tx, or refuses it with a *protocol.Error.
	decide(tx *Tx) (Result, error)
	// Origin returns who asks.
	Origin() *Caller
	Keys() Keys
	// ChangesMembers reports whether the command can change who is in the channel.
	ChangesMembers() bool
}

// Result is what a command did.
type Result struct {
	// Seq and TS name the message sent, the cursor's event, or else the head.
	Seq uint64
	TS  protocol.TS
	// Changed is false if what was asked for was already so.
	Changed bool
	// Members are those added or removed, and MemberCount how many there now are.
	Members     []*store.Member
	MemberCount uint64
}

// Tx gathers what one commit does to one channel. The State moves at once, ahead
// of the commit, so nothing may be told of it until the commit is done.
type Tx struct {
	*State
	// Now dates the next event. It may lie in the past, as after a step of the clock
	// or in an import: the event's ts still follows the one before.
	Now protocol.TS
	// Change is nil until something changes.
	Change *store.Change
	// Receipts are the cursors that receipts moved.
	Receipts []protocol.Receipt
	// Bytes is about the size of Change.
	Bytes int

	// Of the command being decided.
	key        string
	afterFound bool
}

func (tx *Tx) change() *store.Change {
	if tx.Change == nil {
		if tx.Head == nil {
			tx.Head = &store.Head{}
		} else {
			tx.Head = tx.Head.CloneVT()
		}
		tx.Change = &store.Change{Workspace: tx.ID.Workspace, ChannelId: tx.ID.ID, Head: tx.Head}
		tx.Bytes += len(tx.ID.Workspace) + len(tx.ID.ID) + tx.Head.SizeVT()
	}
	return tx.Change
}

// append gives event its place in the log.
func (tx *Tx) append(event *store.Event) *store.Event {
	change := tx.change()
	head := change.Head
	head.Seq++
	head.Ts = max(head.Ts+1, int64(tx.Now))
	if head.Bucket == 0 || head.BucketBytes >= bucketBytes || head.Ts-head.BucketTs >= bucketAge.Microseconds() {
		head.Bucket, head.BucketTs, head.BucketBytes = head.Seq, head.Ts, 0
	}
	if event.IsMessage() {
		head.MessageCount++
		head.LastMessageSeq = head.Seq
	}
	event.Seq, event.Ts, event.Bucket, event.MessageCount = head.Seq, head.Ts, head.Bucket, head.MessageCount
	event.IdempotencyKey = tx.key
	size := event.SizeVT()
	head.BucketBytes += uint64(size)
	tx.Bytes += size
	change.Events = append(change.Events, event)
	return event
}

func (tx *Tx) putInfo(info *store.Info) {
	tx.change().Info = info
	tx.Info = info
	tx.Bytes += info.SizeVT()
}

func (tx *Tx) putMember(member *store.Member) {
	change := tx.change()
	if n := len(change.Members); n > 0 && change.Members[n-1].UserId == member.UserId {
		change.Members[n-1] = member // a run of one sender's messages leaves one row
	} else {
		change.Members = append(change.Members, member)
		tx.Bytes += member.SizeVT()
	}
	if member.Removed {
		delete(tx.Members, member.UserId)
	} else {
		tx.Members[member.UserId] = member
	}
	tx.Head.MemberCount = uint64(len(tx.Members))
}

func (tx *Tx) result(changed bool, members ...*store.Member) Result {
	return Result{Seq: tx.Head.Seq, TS: protocol.TS(tx.Head.Ts), Changed: changed, Members: members, MemberCount: tx.Head.MemberCount}
}

// KindOf returns a stored channel's kind.
func KindOf(info *store.Info) protocol.Kind { return protocol.Kind(info.GetKind()) }
