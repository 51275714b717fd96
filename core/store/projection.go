package store

import (
	"cmp"
	"slices"
)

// Projection is consecutive commits of one shard merged into the rows that they
// leave behind, so that a row which changed many times is written once.
type Projection struct {
	Checkpoint *Checkpoint
	Channels   map[ChannelID]*ChannelRows
	// Rows holds each changed row as it now stands.
	Rows map[RowKey]*Row
}

// ChannelRows is one channel's part of a [Projection].
type ChannelRows struct {
	// Summary has the head, and those other parts that changed.
	Summary
	// Events are in order, with no gap.
	Events []*Event
	// Members holds each changed row as it now stands, by user.
	Members map[string]*Member
	Keys    []KeyRow
	// Destroyed may include some of Events.
	Destroyed []*Destruction
	// Erased replace events from before Events, in no order. Each seq is there once.
	Erased []*Event
	// RowChanges is how many rows the commits held for this channel.
	RowChanges int
	// Copied says that Members come from another store, so all are new to this one.
	Copied bool
}

// KeyRow files one message under its idempotency key.
type KeyRow struct {
	Day    Day
	Digest KeyDigest
	Event  *Event
}

// Add merges in the commit at position, which follows those added before.
func (p *Projection) Add(position uint64, commit *Commit) {
	p.Checkpoint = &Checkpoint{Position: position, Time: commit.Time}
	if p.Channels == nil {
		p.Channels = make(map[ChannelID]*ChannelRows)
	}
	for _, change := range commit.Changes {
		id := ChannelID{Workspace: change.Workspace, ID: change.ChannelId}
		rows := p.Channels[id]
		if rows == nil {
			rows = &ChannelRows{Members: make(map[string]*Member)}
			p.Channels[id] = rows
		}
		rows.add(change, DayOf(commit.Time))
		p.Put(change.Rows...)
	}
	p.Put(commit.Rows...)
}

// Put adds rows, each in place of any with its name.
func (p *Projection) Put(rows ...*Row) {
	for _, row := range rows {
		if p.Rows == nil {
			p.Rows = make(map[RowKey]*Row)
		}
		p.Rows[row.Key()] = row
	}
}

func (r *ChannelRows) add(change *Change, day Day) {
	r.Head, r.Info, r.Marks = change.Head, cmp.Or(change.Info, r.Info), cmp.Or(change.Marks, r.Marks)
	r.Destroyed, r.RowChanges = append(r.Destroyed, change.Destroyed...), r.RowChanges+len(change.Rows)
	r.Events = append(r.Events, change.Events...)
	for _, event := range change.Erased {
		if len(r.Events) > 0 && event.Seq >= r.Events[0].Seq {
			r.Events[event.Seq-r.Events[0].Seq] = event
		} else if !slices.ContainsFunc(r.Erased, func(e *Event) bool { return e.Seq == event.Seq }) {
			r.Erased = append(r.Erased, event)
		}
	}
	for _, member := range change.Members {
		r.Members[member.UserId] = member
	}
	for _, event := range change.Events {
		if event.IdempotencyKey != "" {
			r.Keys = append(r.Keys, KeyRow{day, DigestKey(event.UserId, event.IdempotencyKey), event})
		}
		if event.IsMessage() {
			r.Last = event
		}
	}
	r.Last = cmp.Or(change.Last, r.Last)
}

// Joined reports whether member joined within these rows, and so needs an entry
// in the index of a user's channels.
func (r *ChannelRows) Joined(member *Member) bool {
	return r.Copied || (len(r.Events) > 0 && member.JoinedSeq >= r.Events[0].Seq)
}

// OpensBucket reports whether the event is the first of its bucket.
func (e *Event) OpensBucket() bool { return e.Seq == e.Bucket }

// IsMessage reports whether the event is a top-level message.
func (e *Event) IsMessage() bool { return e.GetType() == EventType_MESSAGE }

// IsPost reports whether the event is a top-level message or a reply.
func (e *Event) IsPost() bool { return e.IsMessage() || e.GetType() == EventType_REPLY }
