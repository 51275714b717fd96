package dunlin

import (
	"math"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxCursorsPerSync keeps a sync of the longest ids within one frame. The
	// server reports the channels left out as new, with their heads, and a partial
	// sync then fetches those that are behind.
	maxCursorsPerSync = 10_000
	// fruitlessPause follows a sync that closed no gap, so that a server that
	// cannot fill one is not asked in a tight loop.
	fruitlessPause = 250 * time.Millisecond
)

// syncState tracks the one sync that a connection may run.
type syncState struct {
	// begun counts the syncs begun, on all connections.
	begun uint64
	// wantFull asks for a sync of every channel, once the running one has ended.
	wantFull bool

	running bool
	full    bool
	// paged says that the running sync has had its first page.
	paged bool
	// asOf is that page's, which every page of one sync repeats.
	asOf protocol.TS
	// missing is what its pages have named as left out.
	missing uncovered
	// noticed is the topics of the live notices since it began.
	noticed map[topic]bool
	// progressed says that an event was delivered since it began.
	progressed bool
	// awaiting is the id of the request that has no answer yet, or zero.
	awaiting  int64
	notBefore time.Time
}

// resync takes the server's word that events may have been missed.
func (f *feed) resync() { f.syncs.wantFull = true }

// wantsSync reports whether there is a request to make, now or after a pause.
// A fresh device does not wait for room, since its app may not be reading yet.
func (f *feed) wantsSync() bool {
	return f.syncs.awaiting == 0 && (f.hasUrgentSync() || f.outage.lasts()) && (f.fresh || f.inbox.roomy())
}

// hasUrgentSync reports whether there is more to ask for than what an outage holds back.
func (f *feed) hasUrgentSync() bool {
	return f.syncs.running || f.syncs.wantFull || len(f.unsettled) > 0
}

// nextSync returns the request to send now, or else when to ask again, if ever.
func (f *feed) nextSync(now time.Time, ids *frameIDs) (*protocol.SyncFrame, time.Time) {
	s := &f.syncs
	switch {
	case !f.wantsSync():
		return nil, time.Time{}
	case now.Before(s.notBefore):
		return nil, s.notBefore
	case !f.hasUrgentSync() && !f.outage.retryIsDue(now):
		return nil, f.outage.retryAt
	}
	frame := &protocol.SyncFrame{Header: ids.header(protocol.TypeSync), More: s.running}
	frame.Background = true
	if !s.running {
		f.beginSync(frame, now)
	}
	s.awaiting = *frame.ID
	return frame, time.Time{}
}

func (f *feed) beginSync(frame *protocol.SyncFrame, now time.Time) {
	full := f.syncs.wantFull || f.outage.retryIsDue(now)
	for _, ch := range f.unsettled {
		full = full || !ch.placed && !ch.seeking() // only a full sync tells where the user joined
	}
	f.syncs = syncState{begun: f.syncs.begun + 1, running: true, full: full}

	wanted := f.unsettled
	if full {
		wanted = f.channels
	}
	frame.Partial = !full
	frame.Since = f.inbox.asOf
	frame.MaxPerChannel = f.maxPerChannel
	frame.Cursors = map[string]uint64{}
	for id, ch := range wanted {
		ch.parked = false
		if f.review(ch); f.unsettled[id] != nil {
			ch.stuckIn = f.syncs.begun
		}
		switch {
		case len(frame.Cursors) == maxCursorsPerSync:
		case ch.seeking():
			frame.Cursors[id] = ch.reachBack()
		case ch.placed:
			frame.Cursors[id] = ch.cursor
			if ch.doubted {
				ch.askedIn = f.syncs.begun
			}
		}
	}
}

// synced takes the end of a page. When a core fails over, a request can be run
// twice: by two cores, each with a sync of its own, or by one, which then gives two
// pages under one id.
func (f *feed) synced(page *protocol.SyncedFrame, now time.Time) {
	s := &f.syncs
	awaited := page.ID != nil && s.awaiting != 0 && *page.ID == s.awaiting
	continues := s.running && s.paged && page.AsOf == s.asOf
	switch {
	case !awaited:
		if continues {
			f.takePage(page)
		}
		return
	case s.paged && !continues:
		s.abandon()
		s.notBefore = now.Add(fruitlessPause)
		return
	}
	s.awaiting, s.paged, s.asOf = 0, true, page.AsOf
	f.takePage(page)
	if !page.HasMore {
		f.endSync(now)
	}
}

func (f *feed) takePage(page *protocol.SyncedFrame) {
	f.syncs.missing = f.syncs.missing.with(uncovered{page.MissingRegions, page.FailedChannels})
	for i := range page.NewChannels {
		f.found(&page.NewChannels[i])
	}
	for _, id := range page.LostChannels {
		f.lost(id)
	}
	for _, receipt := range page.Receipts {
		f.inbox.addReceipt(receipt)
	}
	for _, preferences := range page.Preferences {
		f.syncedNotice(Preferences{preferences})
	}
}

// abandon gives up the running sync, for another to do its work.
func (s *syncState) abandon() {
	s.awaiting, s.running, s.wantFull = 0, false, s.wantFull || s.full
}

func (f *feed) endSync(now time.Time) {
	s := &f.syncs
	s.running = false
	f.settle()
	f.outage.after(s, now)
	switch {
	case !s.full:
		if !s.progressed && len(f.unsettled) > 0 {
			s.notBefore = now.Add(fruitlessPause)
		}
	case !s.missing.any():
		f.fresh, f.inbox.asOf = false, s.asOf
	case f.fresh:
		f.fresh, f.inbox.handed.Horizon = false, max(s.asOf-clockSlack, 1)
	}
	f.reviewHorizon()
}

// found takes a channel for which the sync had no cursor.
func (f *feed) found(info *protocol.Channel) {
	ch := f.channel(info.ID)
	ch.head, ch.region = max(ch.head, info.Seq), info.Region
	ch.stir()
	switch {
	case ch.placed:
	case f.fresh:
		f.place(ch, info.Seq+1)
	case f.inbox.handed.Horizon != 0:
		f.seek(ch, info)
	default:
		f.place(ch, info.JoinedSeq)
	}
	f.review(ch)
}

// lost takes the server's word that the user is not a member. An event that came
// during the sync may be newer than that word, so then the next sync asks again.
func (f *feed) lost(id string) {
	ch := f.channels[id]
	if ch == nil {
		return
	}
	if ch.stir(); !ch.placed {
		ch.reach, ch.joined = 0, 0 // a full sync settles it, as for any channel with no start
		return
	}
	if ch.heardIn == f.syncs.begun || f.inbox.full() {
		ch.doubt()
	} else {
		f.inbox.add(ChannelLost{id}, updateOverhead)
		f.forget(ch)
	}
	f.review(ch)
}

// forget keeps of a channel only the floor below which events are repeats.
func (f *feed) forget(ch *channel) {
	f.dropEarly(ch, len(ch.early))
	*ch = channel{id: ch.id, cursor: ch.cursor}
}

// settle draws the conclusions from what a finished sync did not say.
func (f *feed) settle() {
	for _, ch := range f.unsettled {
		if !f.syncs.covered(ch) {
			ch.parked = ch.stuckIn == f.syncs.begun
			f.review(ch)
			continue
		}
		if ch.askedIn == f.syncs.begun {
			ch.doubted = false
		}
		if !ch.placed && !ch.seeking() && f.syncs.full && ch.heardIn < f.syncs.begun {
			// The user has come and gone. What arrived meanwhile is still theirs.
			if len(ch.early) == 0 {
				f.forget(ch)
			} else {
				f.place(ch, math.MaxUint64)
				ch.doubt()
			}
		}
		f.review(ch)
	}
}

// syncRefused takes the refusal of the awaited request. It reports whether syncing
// can go on: a first page that is refused for good would always be.
func (f *feed) syncRefused(refusal *protocol.Error, now time.Time) bool {
	s := &f.syncs
	s.awaiting = 0
	s.notBefore = now.Add(refusal.RetryAfter())
	if s.paged && refusal.Retryable() {
		return true
	}
	if !refusal.Retryable() {
		s.notBefore = now.Add(fruitlessPause)
	}
	s.abandon()
	return s.paged || refusal.Retryable()
}
