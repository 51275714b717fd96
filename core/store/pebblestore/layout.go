package pebblestore

import (
	"encoding/binary"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
)

// A key is a table's letter, then its parts. Text ends in NUL, which no id holds,
// and numbers are big-endian, so rows sort by their parts. A channel is its
// workspace and then its id.
const (
	tableLayout     = 'V' // → layoutVersion, in decimal
	tableRegistry   = 'R' // workspace, group, name → the record
	tableJournal    = 'J' // shard, position → Commit
	tableFloor      = 'F' // shard → the lowest position not trimmed
	tableCheckpoint = 'P' // shard → Checkpoint
	tableSummary    = 'c' // channel, part → that part of its Summary
	tableMember     = 'm' // channel, user → Member
	tableMembership = 'u' // workspace, user, channel's id → nothing
	tableBucket     = 'b' // channel, first seq → Bucket
	tableBucketTime = 't' // channel, first ts → Bucket
	tableRun        = 'e' // channel, bucket, lane, last seq → Run
	tableRow        = 'x' // the partition's length in two bytes, partition, name → a row's value
	tableKey        = 'k' // day, channel, digest → Keyed
)

// key builds a key. Each method appends in place, so a key that is to be extended
// in two ways must be built twice.
type key []byte

func (k key) text(s string) key               { return append(append(k, s...), 0) }
func (k key) number(n uint64) key             { return binary.BigEndian.AppendUint64(k, n) }
func (k key) channel(id store.ChannelID) key  { return k.text(id.Workspace).text(id.ID) }
func (k key) table(table byte) key            { return append(k[:0], table) }
func (k key) shard(table byte, shard int) key { return k.table(table).number(uint64(shard)) }

func (k key) of(table byte, id store.ChannelID) key { return k.table(table).channel(id) }

func (k key) membership(workspace, user string) key {
	return k.table(tableMembership).text(workspace).text(user)
}

func (k key) lane(id store.ChannelID, bucket uint64, lane store.Lane) key {
	return append(k.of(tableRun, id).number(bucket), byte(lane))
}

func (k key) keysOf(id store.ChannelID, day store.Day) key {
	return k.table(tableKey).number(uint64(day)).channel(id)
}

func (k key) partition(p store.Partition) key {
	return append(binary.BigEndian.AppendUint16(k.table(tableRow), uint16(len(p))), p...)
}

// end returns the first key after all that start with k.
func (k key) end() key {
	length := len(k)
	for k[length-1] == 0xff {
		length--
	}
	after := slices.Clone(k[:length])
	after[length-1]++
	return after
}

// newKey returns room for a usual key.
func newKey() key { return make(key, 0, 96) }
