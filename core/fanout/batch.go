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
	pending map[relay.Edge]*[]relay.Delivery
	singles []relay.SessionID // backs the Sessions of deliveries to one session
	scratch []byte
	after   []func()
	stream  uint64 // of the deliveries being added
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
	for edge, deliveries := range b.pending {
		if len(*deliveries) == 0 {
			delete(b.pending, edge) // it may have gone for good
			continue
		}
		edge.Deliver(*deliveries)
		clear(*deliveries)
		*deliveries = (*deliveries)[:0]
	}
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
	deliveries := b.pending[edge]
	if deliveries == nil {
		if b.pending == nil {
			b.pending = make(map[relay.Edge]*[]relay.Delivery)
		}
		deliveries = new([]relay.Delivery)
		b.pending[edge] = deliveries
	}
	*deliveries = append(*deliveries, relay.Delivery{Sessions: sessions, Frames: frames, Stream: b.stream})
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
