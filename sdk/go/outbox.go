package dunlin

import (
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxOutboxBytes bounds the content of the sends that wait for their ack.
	maxOutboxBytes = 32 << 20
	// The window of sends on the wire. Its echo fits the server's queue for one
	// connection several times over.
	windowMessages = 256
	windowBytes    = 512 << 10
)

// outbox decides which sends go on the wire, so that each is stored once and in
// its channel's order. It uses no clock, lock or socket.
//
// Order: a send names its channel's previous unacknowledged one as after_key, so
// the server cannot store it past a refusal. After a refusal the channel waits for
// all its answers and starts again from its first send.
//
// Bound: add is called only while full reports false.
type outbox struct {
	limit        int
	count, bytes int
	lanes        map[string]*lane
	// rota holds the same lanes, in the order in which they take turns.
	rota []*lane
	turn int

	flying      map[int64]*Pending // by frame id
	flyingBytes int
}

// lane is one channel's unacknowledged sends, oldest first.
type lane struct {
	sends []*Pending
	// written counts the sends at the front that are on the wire or were refused.
	written int
	flying  int
	// window bounds flying. It falls to one on a refusal and grows with each ack,
	// so a server that is shedding load is not sent the whole backlog each time.
	window    int
	refused   bool
	notBefore time.Time
}

func newOutbox(limit int) *outbox {
	return &outbox{limit: limit, lanes: map[string]*lane{}, flying: map[int64]*Pending{}}
}

func (o *outbox) full() bool { return o.count >= o.limit || o.bytes >= maxOutboxBytes }

func (o *outbox) add(send *Pending) {
	l := o.lanes[send.request.ChannelID]
	if l == nil {
		l = &lane{window: windowMessages}
		o.lanes[send.request.ChannelID] = l
		o.rota = append(o.rota, l)
	}
	l.sends = append(l.sends, send)
	o.count++
	o.bytes += send.bytes
}

// due returns the frames to write now, and when to ask again, if ever.
func (o *outbox) due(now time.Time, ids *frameIDs) (frames []*protocol.SendFrame, wake time.Time) {
	for passed := 0; passed < len(o.rota) && len(o.flying) < windowMessages && o.flyingBytes < windowBytes; {
		o.turn = (o.turn + 1) % len(o.rota)
		l := o.rota[o.turn]
		if l.refused && l.flying == 0 {
			if now.Before(l.notBefore) {
				wake = earliest(wake, l.notBefore)
			} else {
				l.refused, l.written = false, 0
			}
		}
		if !l.mayWrite() {
			passed++
			continue
		}
		passed = 0
		frames = append(frames, o.write(l, ids))
	}
	return frames, wake
}

func (l *lane) mayWrite() bool {
	if l.refused || l.written == len(l.sends) || l.flying >= l.window {
		return false
	}
	// A key belongs to one user, so a send as another cannot be linked and must wait.
	return l.written == 0 || l.sends[l.written-1].request.AsUser == l.sends[l.written].request.AsUser
}

func (o *outbox) write(l *lane, ids *frameIDs) *protocol.SendFrame {
	send := l.sends[l.written]
	frame := &protocol.SendFrame{Header: ids.header(protocol.TypeSend), SendRequest: send.request}
	if l.written > 0 {
		frame.AfterKey = l.sends[l.written-1].request.IdempotencyKey
	}
	l.written++
	l.flying++
	o.flying[*frame.ID] = send
	o.flyingBytes += send.bytes
	return frame
}

// answered takes the ack, or the refusal if that is not nil, of a frame. It returns
// the send if that is now over, for better or worse.
func (o *outbox) answered(id int64, refusal *protocol.Error, now time.Time) *Pending {
	send := o.flying[id]
	if send == nil {
		return nil
	}
	delete(o.flying, id)
	o.flyingBytes -= send.bytes
	l := o.lanes[send.request.ChannelID]
	l.flying--
	switch {
	case refusal == nil:
		l.window = min(l.window+1, windowMessages)
	case refusal.Retryable():
		l.refused, l.window = true, 1
		if until := now.Add(refusal.RetryAfter()); until.After(l.notBefore) {
			l.notBefore = until
		}
		return nil
	}
	o.remove(l, send)
	return send
}

func (o *outbox) remove(l *lane, send *Pending) {
	if at := slices.Index(l.sends, send); at == 0 {
		l.sends[0], l.sends = nil, l.sends[1:]
	} else {
		l.sends = slices.Delete(l.sends, at, at+1)
	}
	l.written--
	o.count--
	o.bytes -= send.bytes
	if len(l.sends) == 0 {
		delete(o.lanes, send.request.ChannelID)
		o.rota = slices.DeleteFunc(o.rota, func(other *lane) bool { return other == l })
	}
}

// rewind follows the loss of a connection: whatever had no answer is sent again.
func (o *outbox) rewind() {
	clear(o.flying)
	o.flyingBytes = 0
	for _, l := range o.rota {
		l.written, l.flying = 0, 0
	}
}

// drain empties the outbox and returns what it held.
func (o *outbox) drain() []*Pending {
	var sends []*Pending
	for _, l := range o.rota {
		sends = append(sends, l.sends...)
	}
	*o = *newOutbox(o.limit)
	return sends
}

// frameIDs numbers requests from one, so that zero can mean none.
type frameIDs struct{ last int64 }

func (ids *frameIDs) header(frameType protocol.FrameType) protocol.Header {
	ids.last++
	return protocol.Header{Type: frameType, ID: new(ids.last)}
}
