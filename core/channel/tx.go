package channel

import (
	"time"

	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// A bucket is sealed by the first event that finds it this large or this old, so
// none is huge and none is empty, and by a move that empties it.
const (
	bucketBytes = 16 << 20
	bucketAge   = 7 * 24 * time.Hour
)

// Tx gathers what one commit does to one channel. The State moves at once, ahead
// of the commit, so nothing may be told of it until the commit is done.
type Tx struct {
	*State
	// Now dates the next event. It may lie in the past, as after a step of the clock
	// or in an import: the event's ts still follows the one before.
	Now protocol.TS
	// Policy is the workspace's, as this commit leaves it, and Shard the channel's shard.
	Policy *policy.Policy
	Shard  int
	// Busy sheds receipts in groups.
	Busy bool
	// Change is nil until something changes.
	Change  *store.Change
	Notices []Notice
	// Imports says that Change is an import's alone, whose events are not sent live.
	Imports bool
	// Bytes is about the size of Change.
	Bytes int
	// Usage is how Change alters the workspace's.
	Usage store.Usage
	// FiledAt is the earliest time under which a new event filed the channel by age, or zero.
	FiledAt int64
	// Wanted is what must be added to Facts, after [ErrNeedsFacts].
	Wanted Wanted

	rowPlaces map[store.RowKey]int // in Change.Rows

	// Of the command being decided.
	key        string
	afterFound bool
	rehearsing bool
	// unknown is ErrNeedsFacts, or why a fact could not be read.
	unknown error
}

// Notice is a frame that is not an event, for connected devices only.
type Notice struct {
	Frame any
	// To is the one user who gets it. Otherwise every member does, but for Except.
	To, Except string
}

func (tx *Tx) change() *store.Change {
	if tx.unknown != nil || tx.rehearsing {
		panic("a command wrote to a channel before it had read all that it needs")
	}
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
		event.Previous, tx.Last, change.Last = head.LastMessageSeq, event, nil
		head.MessageCount++
		head.LastMessageSeq = head.Seq
	}
	if event.Type == store.EventType_REPLY {
		head.Replies++
	}
	event.Seq, event.Ts, event.Bucket, event.MessageCount, event.Replies = head.Seq, head.Ts, head.Bucket, head.MessageCount, head.Replies
	event.IdempotencyKey = tx.key
	if event.OriginalTs != 0 {
		head.Displacement = max(head.Displacement, event.Ts-event.OriginalTs)
	}
	if tx.Marks != nil {
		tx.scheduleExpiry(event)
	}
	if tx.Marks != nil || event.Seq == 1 {
		tx.fileByAge(event)
	}
	if event.IsPost() {
		tx.Usage.HotMessages++
	}
	if Subject(event) != 0 {
		tx.noteOutsiders(event)
	}
	if event.Seq%store.WaypointEvery == 0 {
		tx.journalRow(waypointOf(tx.ID, event).Holding([]byte(store.Number(event.Seq))))
	}
	size := event.SizeVT()
	head.BucketBytes += uint64(size)
	tx.Bytes += size
	tx.Usage.HotBytes += int64(size)
	change.Events = append(change.Events, event)
	return event
}

// noteOutsiders lets a message, or a change of one, be found from a user who is not a member.
func (tx *Tx) noteOutsiders(event *store.Event) {
	for _, user := range [...]string{event.UserId, event.ActorId} {
		if user == "" || tx.Members[user] != nil {
			continue
		}
		tx.Head.Outsiders = true
		if key := store.PastChannels(tx.ID.Workspace, user).Row(tx.ID.ID); tx.Facts.rows[key] == nil {
			tx.putRow(key, store.Present())
		}
	}
}

func waypointOf(id store.ChannelID, event *store.Event) store.RowKey {
	return id.Waypoints(event.Bucket).Numbered(uint64(event.Ts))
}

func (tx *Tx) putInfo(info *store.Info) {
	if KindOf(info) == protocol.KindPublic && (tx.Info == nil || info.Name != tx.Info.Name || info.DeletedTs != 0) {
		listing := []byte(" " + info.Name)
		if info.DeletedTs != 0 {
			listing = nil
		}
		tx.journalRow(store.PublicChannels(tx.ID.Workspace).Row(tx.ID.ID).Holding(listing))
	}
	tx.change().Info = info
	tx.Info = info
	tx.Bytes += info.SizeVT()
}

// marks returns the channel's marks, to be changed.
func (tx *Tx) marks() *store.Marks {
	change := tx.change()
	if change.Marks == nil {
		if change.Marks = tx.Marks.CloneVT(); change.Marks == nil {
			change.Marks = &store.Marks{}
		}
		tx.Marks = change.Marks
		tx.Bytes += tx.Marks.SizeVT()
	}
	return change.Marks
}

// putLast takes nil if no message is left.
func (tx *Tx) putLast(last *store.Event) {
	if last == nil {
		last = &store.Event{}
	}
	tx.change().Last, tx.Last = last, last
	tx.Bytes += last.SizeVT()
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

// journalRow writes a row that no rule reads.
func (tx *Tx) journalRow(row *store.Row) {
	change := tx.change()
	change.Rows = append(change.Rows, row)
	tx.Bytes += row.SizeVT()
}

// putRow writes a row that rules read. The commit holds only its last value.
func (tx *Tx) putRow(key store.RowKey, value []byte) {
	change, row := tx.change(), key.Holding(value)
	tx.Facts.SetRow(key, value)
	if place, again := tx.rowPlaces[key]; again {
		tx.Bytes += len(value) - len(change.Rows[place].Value)
		change.Rows[place] = row
		return
	}
	if tx.rowPlaces == nil {
		tx.rowPlaces = make(map[store.RowKey]int)
	}
	tx.rowPlaces[key] = len(change.Rows)
	tx.journalRow(row)
}

func (tx *Tx) tell(user string, frame any) {
	tx.Notices = append(tx.Notices, Notice{Frame: frame, To: user})
}

func (tx *Tx) result(changed bool, members ...*store.Member) Result {
	return Result{Seq: tx.Head.Seq, TS: protocol.TS(tx.Head.Ts), Changed: changed, Members: members, MemberCount: tx.Head.MemberCount}
}
