package channel

import (
	"github.com/dunlin-im/dunlin/core/store"
)

// Badge is a member's counts, as far as their view alone gives them.
type Badge struct {
	Unread, Mentions uint64
	// UnreadNeedsGaps says that Unread is wrong: more was deleted than the marks hold.
	UnreadNeedsGaps bool
	// Mentions lacks the rows of the member's mentions, and of the channel's
	// broadcasts, that follow the cursor up to these seqs. Zero means that it has all.
	MentionRowsThrough, BroadcastRowsThrough uint64
}

// Whole reports whether the counts are right as they stand.
func (b Badge) Whole() bool {
	return !b.UnreadNeedsGaps && b.MentionRowsThrough == 0 && b.BroadcastRowsThrough == 0
}

// Badge counts other people's live messages after the member's cursor. A member's own
// messages move the cursor, so none of those can follow it.
func (v *View) Badge() (b Badge) {
	if v.Member == nil {
		return b
	}
	unread, read := v.Unread(nil), v.Member.ReadSeq
	if unread == 0 {
		return b
	}
	deleted, deletedFloor := v.liveAfter(v.Marks.GetDeleted(), read)
	named, namedFloor := v.liveAfter(v.Member.Mentions, read)
	broadcasts, broadcastFloor := v.liveAfter(v.Marks.GetBroadcasts(), read)
	return Badge{unread - min(unread, deleted), named + broadcasts, deletedFloor != 0, namedFloor, broadcastFloor}
}

// Unread counts the messages after the member's cursor that are in none of gaps and
// have not expired.
func (v *View) Unread(gaps []*store.Gap) uint64 {
	return store.Remaining(v.Member.ReadCount, v.Head.MessageCount, append(gaps, v.ExpiredGaps()...))
}

// ExpiredGaps returns the top-level messages that have expired.
func (v *View) ExpiredGaps() (gaps []*store.Gap) {
	for _, period := range v.Marks.GetPeriods() {
		if gap := period.Gap(); gap.Count() > 0 {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

// liveAfter counts recent's seqs after seq that have not expired. If it may lack some,
// it returns its floor too.
func (v *View) liveAfter(recent *store.Recent, seq uint64) (count, floor uint64) {
	for _, s := range recent.GetSeqs() {
		if s > seq && v.Marks.ExpiredIn(s) == nil {
			count++
		}
	}
	if floor = recent.GetFloor(); floor <= max(seq, v.Marks.ExpiredIn(seq+1).GetExpired().GetSeq()) {
		return count, 0
	}
	return count, floor
}
