package store

// Projection is consecutive commits of one shard merged into the rows that they
// leave behind, so that a row which changed many times is written once.
type Projection struct {
	Checkpoint *Checkpoint
	Channels   map[ChannelID]*ChannelRows
}

// ChannelRows is one channel's part of a [Projection].
type ChannelRows struct {
	Head *Head
	// Info is nil if it did not change.
	Info *Info
	// Events are in order, with no gap.
	Events []*Event
	// Members holds each changed row as it now stands, by user.
	Members map[string]*Member
	Keys    []KeyRow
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
	}
}

func (r *ChannelRows) add(change *Change, day Day) {
	r.Head = change.Head
	if change.Info != nil {
		r.Info = change.Info
	}
	r.Events = append(r.Events, change.Events...)
	for _, member := range change.Members {
		r.Members[member.UserId] = member
	}
	for _, event := range change.Events {
		if event.IdempotencyKey != "" {
			r.Keys = append(r.Keys, KeyRow{day, DigestKey(event.UserId, event.IdempotencyKey), event})
		}
	}
}

// Joined reports whether member joined within these rows, and so needs an entry
// in the index of a user's channels.
func (r *ChannelRows) Joined(member *Member) bool {
	return len(r.Events) > 0 && member.JoinedSeq >= r.Events[0].Seq
}

// OpensBucket reports whether the event is the first of its bucket.
func (e *Event) OpensBucket() bool { return e.Seq == e.Bucket }

// IsMessage reports whether the event belongs in a page of messages.
func (e *Event) IsMessage() bool { return e.Type == EventType_MESSAGE }

// Mentions returns the members whom the event mentions.
func (e *Event) Mentions() []string {
	if !e.IsMessage() {
		return nil
	}
	return e.UserIds
}
