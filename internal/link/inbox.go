package link

import (
	"bytes"
	"io"

	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// readBytes is the least room offered to a read.
const readBytes = 64 << 10

// progress is how far a reader has come in each lane, in bytes.
type progress struct {
	expressHandled, bulkHandled, bulkReceived uint64
}

// inbox turns a link's bytes back into messages. It holds at most one unfinished
// message of each lane, and grows only as bytes arrive.
type inbox struct {
	progress
	visit        func(kind wire.Kind, body []byte) error
	socket, bulk bytes.Buffer
}

// readFrom reads once, and visits each message that is then whole.
func (in *inbox) readFrom(r io.Reader) error {
	in.socket.Grow(readBytes)
	room := in.socket.AvailableBuffer()
	n, readErr := r.Read(room[:cap(room)])
	in.socket.Write(room[:n])
	if _, err := consume(&in.socket, in.sort); err != nil {
		return err
	}
	return readErr
}

func (in *inbox) sort(kind wire.Kind, body []byte) error {
	switch kind {
	case wire.Kind_KIND_CHUNK:
		in.bulk.Write(body)
		used, err := consume(&in.bulk, in.visit)
		in.bulkReceived += uint64(len(body))
		in.bulkHandled += uint64(used)
		return err
	case wire.Kind_KIND_PULSE:
	default:
		in.expressHandled += uint64(headerBytes + len(body))
	}
	return in.visit(kind, body)
}

func consume(b *bytes.Buffer, visit func(wire.Kind, []byte) error) (int, error) {
	used, err := splitMessages(b.Bytes(), visit)
	b.Next(used)
	shrink(b)
	return used, err
}
