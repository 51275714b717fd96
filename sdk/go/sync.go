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
	s := &f.syncs
	return s.awaiting == 0 && (s.running || s.wantFull || len(f.unsettled) > 0) && (f.fresh || f.inbox.roomy())
}

// nextSync returns the request to send now, or else when to ask again, if ever.
func (f *feed) nextSync(now time.Time, ids *frameIDs) (*protocol.SyncFrame, time.Time) {
	s := &f.syncs
	switch {
	case !f.wantsSync():
		return nil, time.Time{}
	case now.Before(s.notBefore):
		return nil, s.notBefore
	}
	frame := &protocol.SyncFrame{Header: ids.header(protocol.TypeSync), More: s.running}
	frame.Background = true
	if !s.running {
		f.beginSync(frame)
	}
	s.awaiting = *frame.ID
	return frame, time.Time{}
}

func (f *feed) beginSync(frame *protocol.SyncFrame) {
	full := f.syncs.wantFull
	for _, ch := range f.unsettled {
		full = full || !ch.placed // only a full sync tells where the user joined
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
		if ch.placed && len(frame.Cursors) < maxCursorsPerSync {
			frame.Cursors[id] = ch.cursor
			if ch.doubted {
				ch.askedIn = f.syncs.begun
			}
		}
	}
}

// synced takes the end of a page.
func (f *feed) synced(page *protocol.SyncedFrame, now time.Time) {
	s := &f.syncs
	if page.ID == nil || *page.ID != s.awaiting {
		return
	}
	s.awaiting, s.paged = 0, true
	for i := range page.NewChannels {
		f.found(&page.NewChannels[i])
	}
	for _, id := range page.LostChannels {
		f.lost(id)
	}
	for _, receipt := range page.Receipts {
		f.inbox.addReceipt(receipt)
	}
	if page.HasMore {
		return
	}
	s.running = false
	f.settle()
	if s.full {
		f.fresh = false
		f.inbox.asOf = page.AsOf
	} else if !s.progressed && len(f.unsettled) > 0 {
		s.notBefore = now.Add(fruitlessPause)
	}
}

// found takes a channel for which the sync had no cursor.
func (f *feed) found(info *protocol.Channel) {
	ch := f.channel(info.ID)
	ch.head = max(ch.head, info.Seq)
	switch {
	case ch.placed:
	case f.fresh:
		f.place(ch, info.Seq+1)
	default:
		f.place(ch, info.JoinedSeq)
	}
	f.review(ch)
}

// lost takes the server's word that the user is not a member. An event that came
// during the sync may be newer than that word, so then the next sync asks again.
func (f *feed) lost(id string) {
	ch := f.channels[id]
	if ch == nil || !ch.placed {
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
		if ch.askedIn == f.syncs.begun {
			ch.doubted = false
		}
		if !ch.placed && f.syncs.full && ch.heardIn < f.syncs.begun {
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
	s.running = false
	s.wantFull = s.wantFull || s.full
	return s.paged || refusal.Retryable()
}
