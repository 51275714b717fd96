// Package fanout sends committed events to the devices that are connected. An
// event is encoded once, and each edge gets one copy with the sessions that it is
// for. Nothing is stored per recipient: a device that was away asks by sync.
package fanout

import (
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// keptScratchBytes bounds the buffer that a Batch keeps between uses.
const keptScratchBytes = 64 << 10

// Batch gathers deliveries, so that each edge is called once for many and can put
// a session's share in one write. The zero value is ready to use, by one goroutine.
type Batch struct {
	// Traces go with the deliveries that are added while they are set.
	Traces []string

	pending []parcel           // those past its length are empty, to be used again
	places  map[relay.Edge]int // in pending
	event   protocol.Event     // is encoded from here, to allocate none
	singles []relay.SessionID  // backs the Sessions of deliveries to one session
	scratch []byte
	after   []func()
	stream  uint64 // of the deliveries being added
}

// parcel is what waits for one edge.
type parcel struct {
	edge       relay.Edge
	deliveries []relay.Delivery
}

// Reply queues one frame for one session.
func (b *Batch) Reply(to directory.Address, frame any) {
	b.encode(frame)
	b.toSession(to, b.takeFrames())
}

// AfterFlush has f called once what is queued has been handed over.
func (b *Batch) AfterFlush(f func()) { b.after = append(b.after, f) }

// Flush hands what is queued to the edges, in the order queued.
func (b *Batch) Flush() {
	for i, p := range b.pending {
		p.edge.Deliver(p.deliveries)
		clear(p.deliveries)
		b.pending[i] = parcel{deliveries: p.deliveries[:0]}
	}
	b.pending = b.pending[:0]
	clear(b.places)
	for _, f := range b.after {
		f()
	}
	clear(b.after)
	b.singles, b.after = b.singles[:0], b.after[:0]
}

func (b *Batch) encode(frame any) { b.scratch = AppendFrame(b.scratch, frame) }

// takeFrames returns what was encoded, in a slice of its own: a slow reader's
// queue then pins no more memory than it is charged for.
func (b *Batch) takeFrames() []byte {
	frames := slices.Clone(b.scratch)
	b.scratch = b.scratch[:0]
	if cap(b.scratch) > keptScratchBytes {
		b.scratch = nil
	}
	return frames
}

func (b *Batch) toSession(to directory.Address, frames []byte) {
	b.singles = append(b.singles, to.Session)
	b.add(to.Edge, b.singles[len(b.singles)-1:], frames)
}

func (b *Batch) add(edge relay.Edge, sessions []relay.SessionID, frames []byte) {
	place, known := b.places[edge]
	if !known {
		if b.places == nil {
			b.places = make(map[relay.Edge]int)
		}
		place = len(b.pending)
		b.places[edge], b.pending = place, slices.Grow(b.pending, 1)[:place+1]
	}
	p := &b.pending[place]
	p.edge, p.deliveries = edge, append(p.deliveries, relay.Delivery{Sessions: sessions, Frames: frames, Stream: b.stream, Traces: b.Traces})
}

// AppendFrame appends a frame that the server built. All text and JSON in it was
// checked on its way in, so failing to encode it is a bug.
func AppendFrame(b []byte, frame any) []byte {
	b, err := protocol.AppendFrame(b, frame)
	if err != nil {
		panic(fmt.Sprintf("a %T cannot be encoded", frame))
	}
	return b
}

// Send delivers frames to one session at once.
func Send(to directory.Address, frames []byte) {
	to.Edge.Deliver([]relay.Delivery{{Sessions: []relay.SessionID{to.Session}, Frames: frames}})
}
