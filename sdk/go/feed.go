package dunlin

import (
	"cmp"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

// feed turns the server's frames, which may repeat, come early or be missing, into
// each event once and in order. It uses no clock, lock or socket.
//
// Bound: the inbox and the early events each have a limit in bytes. An event that
// fits in neither is dropped, but raises its channel's head, so a sync fetches it
// again once the app has made room.
type feed struct {
	user          string
	maxPerChannel uint64
	inbox         *inbox
	channels      map[string]*channel
	// unsettled holds the channels that need a sync, but for those that are parked.
	unsettled  map[string]*channel
	earlyBytes int

	// fresh is set until a device with no position has learnt where its channels start.
	fresh bool
	// beforeReset is the app's position until it has been handed a Reset.
	beforeReset *Position

	syncs  syncState
	outage outage
}

// channel is what the feed knows of one channel.
type channel struct {
	id string
	// region is known only for a channel that a sync has reported as new.
	region string
	// placed says that the channel's start is known. Until then events are only
	// held, and cursor is just a floor, left by an earlier membership.
	placed bool
	// cursor is the last seq put in the inbox.
	cursor uint64
	// head is the highest seq known to exist.
	head uint64
	// early holds events above cursor+1, by their first seq.
	early []heldEvent
	// doubted says that the user may have been removed, which only a sync can settle.
	doubted bool
	// askedIn is the number of the sync that will settle the doubt, or zero.
	askedIn uint64
	// heardIn is the number of the latest sync begun before the channel's last event.
	heardIn uint64

	// stuckIn is the number of a sync that began with the channel unsettled and has
	// done nothing for it so far, or zero.
	stuckIn uint64
	// parked says that it seems to be in a missing region, so it waits for a full sync.
	parked bool
	// reach is above zero while its start is sought: see [feed.seek]. joined is then
	// the user's joined_seq.
	reach, joined uint64
}

// stir notes a sign that the channel's region answers.
func (ch *channel) stir() { ch.stuckIn, ch.parked = 0, false }

// doubt has a later sync ask whether the user is still a member.
func (ch *channel) doubt() { ch.doubted, ch.askedIn = true, 0 }

type heldEvent struct {
	protocol.Event
	bytes int
}

func newFeed(options Options) *feed {
	f := &feed{maxPerChannel: options.MaxPerChannel, outage: outage{pause: backoff{limit: options.MaxBackoff}}}
	f.startFrom(options.Resume, options.BufferBytes)
	return f
}

func (f *feed) startFrom(from Position, limit int) {
	f.inbox = newInbox(limit, from)
	f.channels = make(map[string]*channel, len(from.Cursors))
	f.unsettled = map[string]*channel{}
	f.earlyBytes = 0
	f.fresh = from.isZero()
	for id, seq := range from.Cursors {
		f.channels[id] = &channel{id: id, placed: true, cursor: seq}
	}
}

// wentBack reports whether an epoch ends the history that the feed knows.
func (f *feed) wentBack(epoch string) bool {
	known := f.inbox.handed.Epoch
	return known != "" && known != epoch
}

// ready begins a new connection.
func (f *feed) ready(user, epoch string) {
	if f.wentBack(epoch) {
		before := f.position()
		f.startFrom(Position{}, f.inbox.limit)
		if !before.isZero() {
			f.beforeReset = &before
		}
	}
	f.user = user
	f.inbox.handed.Epoch = epoch
	f.syncs = syncState{begun: f.syncs.begun, wantFull: true}
	for id, ch := range f.channels {
		// A lost channel was kept only to recognize the old connection's late events.
		if !ch.placed && ch.head <= ch.cursor {
			delete(f.channels, id)
		}
	}
}

// started reports whether every later event is certain to be handed over.
func (f *feed) started() bool { return f.user != "" && !f.fresh }

// event takes an event, live or replayed, whose frame had this many bytes.
func (f *feed) event(event protocol.Event, frameBytes int) {
	ch := f.channel(event.ChannelID)
	if event.Seq <= ch.cursor {
		return
	}
	ch.head = max(ch.head, event.Seq)
	ch.heardIn = f.syncs.begun
	old := false
	switch {
	case ch.seeking():
		old = f.sift(ch, &event)
	case !ch.placed && (f.fresh || f.joins(&event)):
		f.place(ch, event.Seq)
	}
	held := heldEvent{event, frameBytes + updateOverhead}
	switch {
	case old, f.inbox.full():
	case ch.placed && event.FirstSeq() <= ch.cursor+1:
		f.deliver(ch, held)
		f.release(ch)
	default:
		f.hold(ch, held)
	}
	f.review(ch)
}

func (f *feed) channel(id string) *channel {
	ch := f.channels[id]
	if ch == nil {
		ch = &channel{id: id}
		f.channels[id] = ch
	}
	return ch
}

// joins reports whether the event is the one that made the user a member.
func (f *feed) joins(event *protocol.Event) bool {
	return event.Type == protocol.TypeChannelCreated ||
		(event.Type == protocol.TypeMembersAdded && slices.Contains(event.UserIDs, f.user))
}

// place starts a channel at first, or at an earlier event that is already held.
func (f *feed) place(ch *channel, first uint64) {
	if len(ch.early) > 0 {
		first = min(first, ch.early[0].FirstSeq())
	}
	ch.cursor = max(ch.cursor, max(first, 1)-1)
	// With no cursor, a position would start the channel at the user's joining.
	if f.fresh || ch.joined != 0 && ch.cursor >= ch.joined {
		f.inbox.handed.Cursors[ch.id] = ch.cursor
	}
	ch.placed, ch.reach, ch.joined = true, 0, 0
	ch.stir()
	f.release(ch)
}

func (f *feed) deliver(ch *channel, event heldEvent) {
	if event.Type == protocol.TypeTruncated {
		event.FromSeq = ch.cursor + 1
	}
	removed := event.Type == protocol.TypeMemberRemoved && (len(event.UserIDs) == 0 || slices.Contains(event.UserIDs, f.user))
	if removed || event.Type == protocol.TypeChannelDeleted {
		// The cursor stays: a replay can hold the old removal of a user who is back.
		ch.doubt()
	}
	ch.cursor = event.Seq
	ch.stir()
	f.inbox.add(Event{event.Event}, event.bytes)
	f.syncs.progressed = true
}

func (f *feed) hold(ch *channel, event heldEvent) {
	at, repeat := slices.BinarySearchFunc(ch.early, event.FirstSeq(), func(held heldEvent, seq uint64) int {
		return cmp.Compare(held.FirstSeq(), seq)
	})
	if !repeat && f.earlyBytes < f.inbox.limit {
		ch.early = slices.Insert(ch.early, at, event)
		f.earlyBytes += event.bytes
	}
}

// release delivers the held events that no gap now precedes. They already have
// their memory, so they may overfill the inbox.
func (f *feed) release(ch *channel) {
	released := 0
	for _, event := range ch.early {
		if event.FirstSeq() > ch.cursor+1 {
			break
		}
		if event.Seq > ch.cursor {
			f.deliver(ch, event)
		}
		released++
	}
	f.dropEarly(ch, released)
}

// dropEarly forgets a channel's first n held events.
func (f *feed) dropEarly(ch *channel, n int) {
	for _, event := range ch.early[:n] {
		f.earlyBytes -= event.bytes
	}
	if ch.early = slices.Delete(ch.early, 0, n); len(ch.early) == 0 {
		ch.early = nil
	}
}

// review notes whether a channel needs a sync.
func (f *feed) review(ch *channel) {
	if (ch.head > ch.cursor || ch.doubted) && !ch.parked {
		f.unsettled[ch.id] = ch
	} else {
		delete(f.unsettled, ch.id)
	}
}

// take returns the next update for the app, or nil. A Reset waits until the
// channels have their new starts, so that what the app then fetches leaves no gap.
func (f *feed) take() Update {
	switch {
	case f.fresh:
		return nil
	case f.beforeReset != nil:
		f.beforeReset = nil
		return Reset{}
	}
	return f.inbox.take()
}

func (f *feed) position() Position {
	switch {
	case f.beforeReset != nil:
		return f.beforeReset.clone()
	case f.fresh:
		return Position{}
	}
	return f.inbox.position()
}
