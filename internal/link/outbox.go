package link

import (
	"bytes"
	"errors"
	"maps"

	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

const (
	// maxExpressBytes is the largest message that may pass the bulk lane.
	maxExpressBytes = 16 << 10
	// keptBufferBytes bounds a buffer that is kept while it is empty.
	keptBufferBytes = 2 << 20
)

// Route says how a message travels. It never passes an earlier one of its stream.
// Streams that share a number are merely kept in order with each other.
type Route struct {
	Stream uint64
	// Bulk makes the message give way to small ones. A large one always does. A bulk
	// message passes nothing at all.
	Bulk bool
}

// lane is a run of messages, kept until the peer has handled them. Its offsets count
// from the start of the link: handled <= taken <= end.
type lane struct {
	held    bytes.Buffer // from handled to end
	handled uint64
	taken   uint64 // by the writer
}

func (l *lane) end() uint64 { return l.handled + uint64(l.held.Len()) }

func (l *lane) take(n uint64) []byte {
	start := l.taken - l.handled
	l.taken += n
	return l.held.Bytes()[start : start+n]
}

func (l *lane) release(upTo uint64) {
	l.held.Next(int(upTo - l.handled))
	l.handled = upTo
	shrink(&l.held)
}

func shrink(b *bytes.Buffer) {
	if b.Len() == 0 && b.Cap() > keptBufferBytes {
		*b = bytes.Buffer{}
	}
}

// outbox decides what a link writes next. It does no I/O and has no lock.
type outbox struct {
	window, limit int

	express, bulk lane
	bulkReceived  uint64
	// inBulk has, for each stream with a message not wholly taken from the bulk lane,
	// where its last one ends.
	inBulk map[uint64]uint64
}

// push reports false if the message does not fit.
func (o *outbox) push(route Route, kind wire.Kind, m wire.Message) bool {
	size := m.SizeVT()
	if size > maxMessageBytes || o.express.held.Len()+o.bulk.held.Len()+headerBytes+size > o.limit {
		return false
	}
	to := &o.express
	if route.Bulk || size > maxExpressBytes || o.inBulk[route.Stream] > 0 {
		to = &o.bulk
		if o.inBulk == nil {
			o.inBulk = make(map[uint64]uint64)
		}
		o.inBulk[route.Stream] = to.end() + uint64(headerBytes+size)
	}
	to.held.Grow(headerBytes + size)
	to.held.Write(appendMessage(to.held.AvailableBuffer(), kind, m, size))
	return true
}

// sendableBulk is what waits in the bulk lane and has credit.
func (o *outbox) sendableBulk() uint64 {
	return min(o.bulk.end(), o.bulkReceived+uint64(o.window)) - o.bulk.taken
}

// appendNext appends the whole express lane, then as much bulk as has credit.
func (o *outbox) appendNext(b []byte) []byte {
	b = append(b, o.express.take(o.express.end()-o.express.taken)...)
	if n := min(o.sendableBulk(), maxMessageBytes); n > 0 {
		b = append(appendHeader(b, wire.Kind_KIND_CHUNK, int(n)), o.bulk.take(n)...)
		maps.DeleteFunc(o.inBulk, func(_, end uint64) bool { return end <= o.bulk.taken })
	}
	return b
}

func (o *outbox) acknowledge(p *wire.Pulse) error {
	if p.ExpressHandled < o.express.handled || p.ExpressHandled > o.express.taken ||
		p.BulkHandled < o.bulk.handled || p.BulkHandled > p.BulkReceived ||
		p.BulkReceived < o.bulkReceived || p.BulkReceived > o.bulk.taken {
		return errors.New("the peer acknowledged what was not on its way")
	}
	o.express.release(p.ExpressHandled)
	o.bulk.release(p.BulkHandled)
	o.bulkReceived = p.BulkReceived
	return nil
}
