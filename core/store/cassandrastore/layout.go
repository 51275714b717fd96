package cassandrastore

import (
	"encoding/binary"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
)

// table is one of the tables whose columns are a partition, a name and a value, all
// blobs: for those, Cassandra neither validates nor assembles anything.
type table string

const (
	// channel, bucket → lane, seq → Event
	tableEvents table = "events"
	// channel, day → digest, Keyed → nothing
	tableKeys table = "keys"
	// workspace, group → name → the record
	tableRegistry table = "registry"
	// A partition's key starts with one of the letters below.
	tableState table = "state"
)

// The partitions of tableState.
const (
	partitionShard   = 's' // shard → the shard's rows
	partitionChannel = 'c' // channel → the channel's rows
	partitionUser    = 'u' // workspace, user → a channel's id → nothing
	partitionRows    = 'x' // a store.Partition → its rows, of which a removed one may stay, empty
)

// A shard's rows. Each has its position as its timestamp, so it only rises.
const (
	rowCheckpoint = 'p' // → Checkpoint
	rowFloor      = 'f' // → a position
	rowSwept      = 's' // → a position
)

// A channel's rows, beside one for each store.Part.
const (
	rowBucket     = 'b' // first seq → Bucket
	rowBucketTime = 't' // first ts → Bucket
	// A removed member's row stays, empty: Cassandra fails a read that meets 100,000
	// tombstones, which would make a large channel unreadable after an exodus.
	rowMember = 'm' // user → Member
)

// key is a partition's key or a row's name. Text ends in NUL, which no id holds, and
// numbers are big-endian, so names sort by their parts. Methods return a new key.
type key []byte

func (k key) with(suffix []byte) key { return slices.Concat(k, suffix) }
func (k key) text(s string) key      { return slices.Concat(k, key(s), key{0}) }
func (k key) number(n uint64) key    { return binary.BigEndian.AppendUint64(slices.Clip(k), n) }

func (k key) channel(id store.ChannelID) key { return k.text(id.Workspace).text(id.ID) }

// next returns the first name after k.
func (k key) next() key { return k.with(key{0}) }

func shardPartition(shard int) key            { return key{partitionShard}.number(uint64(shard)) }
func channelPartition(id store.ChannelID) key { return key{partitionChannel}.channel(id) }

func userPartition(workspace, user string) key {
	return key{partitionUser}.text(workspace).text(user)
}

func rowsPartition(p store.Partition) key { return key{partitionRows}.with([]byte(p)) }

func bucketPartition(id store.ChannelID, bucket uint64) key { return key{}.channel(id).number(bucket) }

func keysPartition(id store.ChannelID, day store.Day) key {
	return key{}.channel(id).number(uint64(day))
}

func memberName(user string) key                { return key{rowMember}.text(user) }
func eventName(lane store.Lane, seq uint64) key { return key{byte(lane)}.number(seq) }
