package store

import (
	"context"
	"slices"
)

// Archive reads cold files. An error is a *protocol.Error that names the file.
type Archive interface {
	// ColdEvents returns a channel's events in r that a file holds, in r's order.
	ColdEvents(ctx context.Context, id ChannelID, file *ColdFile, r Range) ([]*Event, error)
	// ColdEventsAt returns those that have one of seqs, which ascend, in order.
	ColdEventsAt(ctx context.Context, id ChannelID, file *ColdFile, seqs []uint64) ([]*Event, error)
	// ColdEventBy returns the last whose ts is at or before ts, or nil.
	ColdEventBy(ctx context.Context, id ChannelID, file *ColdFile, ts int64) (*Event, error)
}

// Forgetter is an [Archive] that caches.
type Forgetter interface {
	// Forget drops what it has of a file that has been deleted.
	Forget(key string)
}

// Tiers is where one region's history is read from.
type Tiers struct {
	History
	Archive
}

// Age names one of a channel's frontiers. Each has an index, so that a pass finds the
// channels that are due without looking at the others. The values are stored.
type Age byte

// The frontiers.
const (
	AgeCold    Age = 'A'
	AgeHorizon Age = 'B'
)

// Index is the NextTs of the frontier and a channel's id → nothing, for those of a
// shard's channels of one workspace and kind that have events beyond it.
func (a Age) Index(shard int, workspace, kind string) Partition {
	return Partition(string(rune(a)) + Number(uint64(shard)) + workspace + "\x00" + kind)
}

// Frontier returns one of an existing channel's frontiers.
func (s *Summary) Frontier(age Age) *Frontier {
	frontier := s.Marks.GetCold()
	if age == AgeHorizon {
		frontier = s.Marks.GetHorizon()
	}
	if frontier == nil {
		return &Frontier{Last: &Point{}, NextTs: s.Info.GetCreatedTs()}
	}
	return frontier
}

// ColdThrough returns the last seq that has left the hot store.
func (m *Marks) ColdThrough() uint64 { return m.GetCold().GetLast().GetSeq() }

// Holds reports whether seq lies in the segment, which may be nil.
func (s *Segment) Holds(seq uint64) bool { return seq > s.GetAfter() && seq <= s.GetThrough() }

// Stale reports whether some of what the segment's file holds has since been passed by
// destruction, or erased.
func (s *Segment) Stale(marks *Marks) bool {
	return len(s.Erased) > 0 || s.Passed != marks.Passed(s.After, s.Through)
}

// Apply replaces those of events that have been erased since the file was written.
func (s *Segment) Apply(events []*Event) []*Event {
	for i := 0; i < len(events) && len(s.Erased) > 0; i++ {
		if _, erased := slices.BinarySearch(s.Erased, events[i].Seq); erased {
			events[i] = events[i].Emptied()
		}
	}
	return events
}

// StaleFileName names the record, in a region's registry, that asks for a cold file to
// be written again. It is stored before the destruction that it is for is decided, and
// removed only once the file is gone. Its value is the [FormatVersion], as one byte.
func StaleFileName(workspace, key string) RecordName {
	return RecordName{Workspace: workspace, Group: "stale-files", Name: key}
}

// Emptied returns what is left of an event that is erased: its place in the log, and in
// the lists that other events belong to.
func (e *Event) Emptied() *Event {
	return &Event{
		Erased: true, Seq: e.Seq, Ts: e.Ts, Type: e.Type, Bucket: e.Bucket, MessageCount: e.MessageCount, Replies: e.Replies, Previous: e.Previous,
		ExpiresTs: e.ExpiresTs, ThreadSeq: e.ThreadSeq, ThreadTs: e.ThreadTs, ReplyNumber: e.ReplyNumber, TargetSeq: e.TargetSeq, TargetTs: e.TargetTs,
		Count: e.Count, Imported: e.Imported,
	}
}

// Point returns the event's place in the log.
func (e *Event) Point() *Point {
	return &Point{Seq: e.GetSeq(), Ts: e.GetTs(), MessageCount: e.GetMessageCount(), Replies: e.GetReplies()}
}

// Point returns the place of the channel's last event.
func (h *Head) Point() *Point {
	return &Point{Seq: h.Seq, Ts: h.Ts, MessageCount: h.MessageCount, Replies: h.Replies}
}

// Posts returns how many messages and replies there have been up to the point.
func (p *Point) Posts() uint64 { return p.GetMessageCount() + p.GetReplies() }

// Add adds another's counts.
func (u *Usage) Add(other *Usage) {
	u.HotMessages += other.GetHotMessages()
	u.HotBytes += other.GetHotBytes()
	u.ColdMessages += other.GetColdMessages()
	u.ColdBytes += other.GetColdBytes()
	u.Destructions += other.GetDestructions()
	u.BackdatedAt = max(u.BackdatedAt, other.GetBackdatedAt())
}

// CountHot adds a hot event to the counts, or with a sign of -1 takes it away.
func (u *Usage) CountHot(event *Event, sign int64) {
	if u.HotBytes += sign * int64(event.SizeVT()); event.IsPost() {
		u.HotMessages += sign
	}
}

// Behind reports whether an event beyond the frontier is at or before ts.
func (f *Frontier) Behind(ts int64) bool { return f.NextTs != 0 && f.NextTs <= ts }
