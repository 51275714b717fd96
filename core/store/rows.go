package store

import "encoding/binary"

// Partition names rows that are stored together, in the order of their names. It is a
// letter and then its parts: text ends in NUL, which no id holds, and numbers are
// big-endian. A backend stores rows without knowing what they mean.
type Partition string

// RowKey names a row. A name is never empty.
type RowKey struct {
	Partition Partition
	Name      string
}

// Key returns the row's name in full.
func (r *Row) Key() RowKey { return RowKey{Partition(r.Partition), string(r.Name)} }

// DropsPartition reports whether the row stands for the end of its whole partition.
func (r *Row) DropsPartition() bool { return len(r.Name) == 0 }

// Holding returns the row with a value. A nil value removes it.
func (k RowKey) Holding(value []byte) *Row {
	return &Row{Partition: []byte(k.Partition), Name: []byte(k.Name), Value: value}
}

// Erased returns the row that removes every trace of k. Cassandra pays for each in a
// later scan across it, so it is only for what is destroyed.
func (k RowKey) Erased() *Row {
	row := k.Holding(nil)
	row.Erased = true
	return row
}

// Dropped returns the row that erases the partition. Nothing may be put in it afterwards.
func (p Partition) Dropped() *Row { return RowKey{Partition: p}.Erased() }

// Row names one of the partition's rows.
func (p Partition) Row(name string) RowKey { return RowKey{p, name} }

// Numbered names the partition's row of a number.
func (p Partition) Numbered(n uint64) RowKey { return RowKey{p, Number(n)} }

// RowRange selects up to Limit rows with From <= name < Before. An empty end is open.
type RowRange struct {
	From, Before string
	Limit        int
	Descending   bool
}

// Holds reports whether name is between r's ends.
func (r RowRange) Holds(name string) bool {
	return name >= r.From && (r.Before == "" || name < r.Before)
}

// Number returns n as a name or a value. Such names sort as their numbers do.
func Number(n uint64) string { return string(binary.BigEndian.AppendUint64(make([]byte, 0, 8), n)) }

// NumberIn is the reverse of [Number]. It gives zero for a row that does not exist.
func NumberIn(stored []byte) uint64 {
	if len(stored) < 8 {
		return 0
	}
	return binary.BigEndian.Uint64(stored)
}

// Present is the value of a row whose name says it all.
func Present() []byte { return []byte{1} }

const (
	// WaypointEvery is how many events lie between two waypoints.
	WaypointEvery = 32
	// GapBits is the size, as a power of two, of the stretch of seqs in one row of gaps.
	GapBits = 11
	// OverlayBits bounds a partition of overlays in the same way.
	OverlayBits = 16
)

func (id ChannelID) partition(letter, rest string) Partition {
	return Partition(letter + id.Workspace + "\x00" + id.ID + "\x00" + rest)
}

// Waypoints is a bucket's ts → seq, for each seq that is a multiple of WaypointEvery.
func (id ChannelID) Waypoints(bucket uint64) Partition { return id.partition("w", Number(bucket)) }

// Overlay names a message's [Overlay].
func (id ChannelID) Overlay(seq uint64) RowKey {
	return id.partition("o", Number(seq>>OverlayBits)).Numbered(seq)
}

// Edit names a message's latest MESSAGE_EDITED. It stays when the message is deleted, or
// a reader who had just found the message edited would show its first text.
func (id ChannelID) Edit(seq uint64) RowKey {
	return id.partition("d", Number(seq>>OverlayBits)).Numbered(seq)
}

// Gaps is seq >> GapBits → the [Gaps] that hold the deleted messages with those seqs, in
// the thread with a root of this ts, or for zero at the top level. A gap may reach
// back over those of earlier rows.
func (id ChannelID) Gaps(thread int64) Partition { return id.partition("g", Number(uint64(thread))) }

// Replies is a reply's seq → the root's seq, in the thread with a root of this ts.
func (id ChannelID) Replies(thread int64) Partition { return id.partition("r", Number(uint64(thread))) }

// Follows is a root's seq → the user's [Follow].
func (id ChannelID) Follows(user string) Partition { return id.partition("f", user) }

// Mentions is the seqs that have fallen out of a member's [Recent] mentions, or for
// the empty user out of the channel's broadcasts.
func (id ChannelID) Mentions(user string) Partition { return id.partition("m", user) }

// Reactors is the users whom a message's reactions do not list, named by [Reactor].
func (id ChannelID) Reactors(seq uint64) Partition { return id.partition("e", Number(seq)) }

// Reactor names one user's reaction.
func Reactor(emoji, user string) string { return emoji + "\x00" + user }

// Pins names the [Seqs] of the pinned messages, in the order pinned.
func (id ChannelID) Pins() RowKey { return id.partition("p", "").Row("pins") }

// Files is a file's id → the seq of the message that carries it.
func (id ChannelID) Files() Partition { return id.partition("a", "") }

// Stays is a user, NUL, the seq at which they joined → a [Stay].
func (id ChannelID) Stays() Partition { return id.partition("s", "") }

// Segments is a segment's Through → the [Segment].
func (id ChannelID) Segments() Partition { return id.partition("c", "") }

// Spared is the last of some seqs → those [Seqs]: events that destruction has passed
// over, because of a hold.
func (id ChannelID) Spared() Partition { return id.partition("k", "") }

// PastChannels is the ids of the channels in which a user has a [Stay], or has written
// without being a member.
func PastChannels(workspace, user string) Partition {
	return ChannelID{workspace, user}.partition("y", "")
}

// PublicChannels is a public channel's id → a space, and its name.
func PublicChannels(workspace string) Partition { return Partition("b" + workspace) }

// ShardChannels is the channels of a shard, named by [ChannelID.Name].
func ShardChannels(shard int) Partition { return Partition("C" + Number(uint64(shard))) }

// ShardUsage is a workspace → its [Usage], for each that has a channel in the shard.
func ShardUsage(shard int) Partition { return Partition("U" + Number(uint64(shard))) }

// ShardPolicies is a workspace → its policy, as JSON, for each that has set one.
func ShardPolicies(shard int) Partition { return Partition("P" + Number(uint64(shard))) }

// ShardDue is a channel's name → when it next needs sweeping, and its marks' DeferredBy.
func ShardDue(shard int) Partition { return Partition("D" + Number(uint64(shard))) }

// FeedHours is the hours in which a shard has pages of its feed, and under hour zero
// the time of the last page that was dropped.
func FeedHours(shard int) Partition { return Partition("H" + Number(uint64(shard))) }

// FeedPages is a projection's time → its [FeedPage], for one hour of a shard.
func FeedPages(shard int, hour uint64) Partition {
	return Partition("F" + Number(uint64(shard)) + Number(hour))
}
