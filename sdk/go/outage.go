package dunlin

import (
	"cmp"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// clockSlack is how far one region's clock may be behind another's.
	clockSlack = protocol.TS(time.Second / time.Microsecond)
	// The search for a channel's start replays firstReach events, and then
	// reachGrowth times as many each time. So it costs a few times what it delivers.
	firstReach  = 16
	reachGrowth = 4
)

// uncovered is what syncs have left out. Each list is sorted, and never changed in place.
type uncovered struct {
	regions []string
	// channels have missed events in cold files that cannot be read.
	channels []protocol.ChannelFailure
}

func (u uncovered) any() bool { return len(u.regions)+len(u.channels) > 0 }

func (u uncovered) with(more uncovered) uncovered {
	channels := slices.Concat(more.channels, u.channels)
	slices.SortStableFunc(channels, func(a, b protocol.ChannelFailure) int { return cmp.Compare(a.ChannelID, b.ChannelID) })
	channels = slices.CompactFunc(channels, func(a, b protocol.ChannelFailure) bool { return a.ChannelID == b.ChannelID })
	return uncovered{union(u.regions, more.regions), channels}
}

// outage tracks what syncs have not covered. It lasts until a full sync misses nothing.
type outage struct {
	uncovered
	pause   backoff
	retryAt time.Time
}

func (o *outage) lasts() bool { return o.any() }

func (o *outage) retryIsDue(now time.Time) bool { return o.lasts() && !now.Before(o.retryAt) }

// after takes the end of a sync. A partial one says nothing of what it
// did not name, and does not put off the next full one.
func (o *outage) after(sync *syncState, now time.Time) {
	switch {
	case sync.full && !sync.missing.any():
		o.uncovered = uncovered{}
		o.pause.reset()
	case sync.full || !o.lasts() && sync.missing.any():
		o.uncovered = sync.missing
		o.retryAt = now.Add(fruitlessPause + o.pause.after(nil))
	default:
		o.uncovered = o.with(sync.missing)
	}
}

// union returns a new slice, sorted.
func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// covered reports whether the sync is known to have reached the channel, and read it.
func (s *syncState) covered(ch *channel) bool {
	_, failed := slices.BinarySearchFunc(s.missing.channels, ch.id, func(f protocol.ChannelFailure, id string) int { return cmp.Compare(f.ChannelID, id) })
	return !failed && (len(s.missing.regions) == 0 || ch.region != "" && !slices.Contains(s.missing.regions, ch.region))
}

// seek starts a channel that the device's first sync may have missed, at its first
// event after the horizon. No request turns a time into a seq, so unless the summary
// settles it, syncs replay ever more of the channel's end until they show an event
// from before the horizon.
func (f *feed) seek(ch *channel, info *protocol.Channel) {
	ch.joined = info.JoinedSeq
	switch horizon := f.inbox.handed.Horizon; {
	case info.TS <= horizon:
		f.place(ch, info.Seq+1)
	case info.CreatedTS > horizon:
		f.place(ch, info.JoinedSeq)
	default:
		ch.cursor = max(ch.cursor, max(info.JoinedSeq, 1)-1)
		ch.reach = max(ch.reach, firstReach)
		f.placeIfFound(ch)
	}
}

func (ch *channel) seeking() bool { return ch.reach > 0 }

// reachBack returns the cursor for the search's next sync.
func (ch *channel) reachBack() uint64 {
	reach := min(ch.reach, ch.head-ch.cursor)
	ch.reach = reach * reachGrowth
	return ch.head - reach
}

// sift takes an event of a channel whose start is sought, and reports whether it is
// from before the horizon. A truncated event has no time.
func (f *feed) sift(ch *channel, event *protocol.Event) (old bool) {
	if old = event.Type != protocol.TypeTruncated && event.TS <= f.inbox.handed.Horizon; old {
		ch.cursor = event.Seq
		f.placeIfFound(ch)
	} else if event.FirstSeq() <= ch.cursor+1 {
		f.place(ch, ch.cursor+1)
	}
	return old
}

// placeIfFound ends a search once nothing is unknown just above the floor.
func (f *feed) placeIfFound(ch *channel) {
	for len(ch.early) > 0 && ch.early[0].Seq <= ch.cursor {
		f.dropEarly(ch, 1)
	}
	if ch.cursor >= ch.head || len(ch.early) > 0 && ch.early[0].FirstSeq() <= ch.cursor+1 {
		f.place(ch, ch.cursor+1)
	}
}

// reviewHorizon forgets the horizon once every channel that it is for has its start.
// It follows a sync, by when no outage means that all of them have been found.
func (f *feed) reviewHorizon() {
	if f.outage.lasts() {
		return
	}
	for _, ch := range f.unsettled {
		if !ch.placed {
			return
		}
	}
	f.inbox.handed.Horizon = 0
}
