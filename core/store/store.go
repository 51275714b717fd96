// Package store defines what a core keeps and the interfaces that it keeps it
// through. Backends are leaf packages that pass the contract in storetest.
//
// Invariant: the journal is the truth. Everything else but the registry is a
// projection of it, and may lag. Records that cross these interfaces are never
// changed afterwards, by either side.
package store

import (
	"context"
	"errors"
	"strings"

	"github.com/cespare/xxhash/v2"
)

//go:generate protoc --go_out=. --go_opt=paths=source_relative --go-vtproto_out=. --go-vtproto_opt=paths=source_relative,features=marshal+unmarshal+size+clone records.proto

// FormatVersion is the version of the records in records.proto. It rises when an
// older program could no longer read them correctly.
const FormatVersion = 1

var (
	// ErrConflict means that another writer has, or once had, the journal position.
	ErrConflict = errors.New("another writer took this journal position")
	// ErrFull means that the backend has no room to write.
	ErrFull = errors.New("the disk is full")
	// ErrFailing means that the backend cannot write for some other reason.
	ErrFailing = errors.New("storage is failing")
	// ErrNewerFormat means that a later version of Dunlin wrote the data.
	ErrNewerFormat = errors.New("the data was written by a newer version of Dunlin")
)

// ChannelID names a channel across workspaces. Neither part holds a NUL.
type ChannelID struct {
	Workspace string
	ID        string
}

// Name returns the channel as the name of a row, in which channels sort by workspace.
func (id ChannelID) Name() string { return id.Workspace + "\x00" + id.ID }

// ChannelNamed is the reverse of [ChannelID.Name].
func ChannelNamed(name []byte) (id ChannelID) {
	id.Workspace, id.ID, _ = strings.Cut(string(name), "\x00")
	return id
}

// Hash picks the channel's shard, so it is part of the stored format.
func (id ChannelID) Hash() uint64 {
	var hash xxhash.Digest
	hash.Reset()
	for _, part := range [...]string{id.Workspace, "\x00", id.ID} {
		_, _ = hash.WriteString(part) // it cannot fail
	}
	return hash.Sum64()
}

// Shard returns the channel's shard among count.
func (id ChannelID) Shard(count int) int { return int(id.Hash() % uint64(count)) }

// Store is every part of one backend.
type Store interface {
	Journal
	Projections
	Channels
	History
	Keys
	Registry
	// Compact removes what is left of all that has been deleted from some shards, or trimmed
	// from their journals, as far as the backend lets it.
	Compact(ctx context.Context, shards []int) error
}

// Journal is each shard's sequence of commits, at positions 1, 2, 3.
//
// Invariant: two writers never both win a position. A writer starts with Takeover,
// and each Append is at the position after the last that it won.
type Journal interface {
	// Takeover returns nil once record is durable at position, which is one past the
	// end that the caller read. The earlier writer then wins nothing more, however
	// long it pauses. Repeating the call is harmless. If a different record is there,
	// or was until Trim, the error is ErrConflict. After any other error the record
	// may be committed, now or later. On a failed disk the call may never return.
	Takeover(ctx context.Context, shard int, position uint64, record []byte) error
	// Append is Takeover for the writer that won the position before.
	Append(ctx context.Context, shard int, position uint64, record []byte) error
	// CheckFence returns nil if, at some moment during the call, nobody had taken over
	// from the writer that last won position. If somebody has, the error is ErrConflict.
	CheckFence(ctx context.Context, shard int, position uint64) error
	// Read returns up to limit consecutive records, starting at position from. If
	// Trim has passed from, the error is ErrConflict.
	Read(ctx context.Context, shard int, from uint64, limit int) ([][]byte, error)
	// Trim lets go of the records below position.
	Trim(ctx context.Context, shard int, below uint64) error
	// Writable returns why an Append would not finish, if that is known already.
	Writable() error
}

// Projections writes what Channels, History and Keys read.
type Projections interface {
	// Project stores p, which follows on from the shard's checkpoint, and moves the
	// checkpoint. A reader who sees a head finds all that came before it. Repeating
	// p, even after later projections, changes nothing. p need not survive a crash
	// until a later Trim or Swap does.
	//
	// At position zero p follows nothing and moves no checkpoint. That is for channels
	// that no owner is using; its time must be above that of the last such p, unless they
	// agree, and below that of any commit.
	Project(ctx context.Context, shard int, p *Projection) error
	// Checkpoint returns the shard's checkpoint, which starts at zero.
	Checkpoint(ctx context.Context, shard int) (*Checkpoint, error)
}

// Channels reads channels and their members, indexed both ways.
type Channels interface {
	// Channel returns an empty summary if the channel does not exist.
	Channel(ctx context.Context, id ChannelID) (Summary, error)
	// Seats returns user's seat in each of some channels of one workspace, in the
	// order given. Only the owner of their shard calls it.
	Seats(ctx context.Context, shard int, workspace string, ids []string, user string) ([]Seat, error)
	// Members returns up to limit members whose ids sort after after, in byte order.
	Members(ctx context.Context, id ChannelID, after string, limit int) ([]*Member, error)
	// ChannelsOf returns the ids of the channels that user is in, sorted.
	ChannelsOf(ctx context.Context, workspace, user string) ([]string, error)
}

// Range selects events by seq. Both ends are included.
type Range struct {
	From, Through uint64
	// Limit bounds the events returned, and MaxBytes their [Event.Weight]: the event
	// that reaches MaxBytes is the last.
	Limit, MaxBytes int
	// Descending starts at Through.
	Descending bool
	// MessagesOnly leaves out all but top-level messages, at no cost for those left out.
	MessagesOnly bool
}

// History reads the events in buckets, and the rows beside them.
type History interface {
	// BucketOf returns the last bucket that starts at or before seq, or nil.
	BucketOf(ctx context.Context, id ChannelID, seq uint64) (*Bucket, error)
	// BucketAt returns the last bucket that starts at or before ts, or nil.
	BucketAt(ctx context.Context, id ChannelID, ts int64) (*Bucket, error)
	// Events returns the bucket's events in r, in r's order.
	Events(ctx context.Context, id ChannelID, bucket uint64, r Range) ([]*Event, error)
	// EventsAt returns the bucket's events that have one of seqs, which ascend, in order.
	EventsAt(ctx context.Context, id ChannelID, bucket uint64, seqs []uint64) ([]*Event, error)
	// Rows returns those of a partition's rows that have one of names, which ascend, in order.
	Rows(ctx context.Context, partition Partition, names []string) ([]*Entry, error)
	// ScanRows returns a partition's rows in r, in r's order.
	ScanRows(ctx context.Context, partition Partition, r RowRange) ([]*Entry, error)
}

// Keys reads idempotency keys.
type Keys interface {
	// FindKey returns nil if the key was not used on that day.
	FindKey(ctx context.Context, id ChannelID, day Day, key KeyDigest) (*Keyed, error)
	// ScanKeys visits the keys that a channel used on one day.
	ScanKeys(ctx context.Context, id ChannelID, day Day, visit func(KeyDigest)) error
	// ForgetKeys lets go of every channel's keys from days before day.
	ForgetKeys(ctx context.Context, before Day) error
}
