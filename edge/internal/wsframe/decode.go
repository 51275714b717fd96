// Package wsframe is the server's side of WebSocket framing (RFC 6455), with no
// I/O. It takes bytes in pieces of any size and never buffers a message.
package wsframe

import (
	"bytes"
	"errors"
	"io"

	"github.com/gobwas/ws"

	"github.com/dunlin-im/dunlin/protocol"
)

// Handler gets what a [Decoder] finds. It may not keep a slice.
type Handler interface {
	// Text is the next piece of a text message.
	Text(piece []byte)
	// EndOfMessage follows a text message's last piece.
	EndOfMessage()
	// Ping asks for a pong with this payload.
	Ping(payload []byte)
	// Close is the client's wish to close, with the status to answer it with.
	Close(status protocol.CloseCode)
}

// Decoder reads a client's byte stream. Its zero value is ready to use.
type Decoder struct {
	// The next frame's header, as far as it has arrived. The reader and scratch
	// space live here so that parsing allocates nothing.
	head    [ws.MaxHeaderSize]byte
	scratch [ws.MaxHeaderSize]byte
	headLen uint8
	reader  bytes.Reader

	frame     ws.Header // the frame being read, if inPayload
	inPayload bool
	received  int    // bytes of frame's payload so far
	control   []byte // the payload so far of a control frame that arrives in pieces

	fragmented   bool // whether a message awaits a continuation
	messageBytes int64
	done         bool
}

// Decode unmasks p in place and passes what it holds to h. An error is a
// *protocol.Error for the client. After one, or a close, all input is ignored.
func (d *Decoder) Decode(p []byte, h Handler) error {
	for len(p) > 0 && !d.done {
		var err error
		if !d.inPayload {
			p, err = d.readHeader(p)
		}
		if d.inPayload {
			p, err = d.readPayload(p, h)
		}
		if err != nil {
			d.done = true
			return err
		}
	}
	return nil
}

func (d *Decoder) readHeader(p []byte) (rest []byte, err error) {
	copied := copy(d.head[d.headLen:], p)
	d.headLen += uint8(copied)
	d.reader.Reset(d.head[:d.headLen])
	header, err := ws.ReadHeaderBuffer(&d.reader, d.scratch[:])
	switch {
	case err == nil:
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, nil
	default:
		return nil, violation(err)
	}
	if err := d.admit(header); err != nil {
		return nil, err
	}
	d.frame, d.inPayload, d.received, d.headLen = header, true, 0, 0
	return p[copied-d.reader.Len():], nil
}

// admit judges a frame by its header, before any of its payload is read.
func (d *Decoder) admit(header ws.Header) error {
	state := ws.StateServerSide
	if d.fragmented {
		state = state.Set(ws.StateFragmented)
	}
	if err := ws.CheckHeader(header, state); err != nil {
		return violation(err)
	}
	switch {
	case header.OpCode.IsControl():
		return nil
	case header.OpCode == ws.OpBinary:
		return protocol.Errorf(protocol.CodeMalformed, "binary WebSocket messages are not accepted; send frames as text")
	case header.Length > protocol.MaxFrameBytes-d.messageBytes:
		return protocol.Errorf(protocol.CodeTooLarge, "a WebSocket message is longer than the limit of %d bytes", protocol.MaxFrameBytes)
	}
	d.messageBytes += header.Length
	d.fragmented = !header.Fin
	return nil
}

func (d *Decoder) readPayload(p []byte, h Handler) (rest []byte, err error) {
	n := min(len(p), int(d.frame.Length)-d.received)
	piece, rest := p[:n], p[n:]
	ws.Cipher(piece, d.frame.Mask, d.received)
	d.received += n
	d.inPayload = d.received < int(d.frame.Length)

	switch {
	case !d.frame.OpCode.IsControl():
		h.Text(piece)
		if !d.inPayload && d.frame.Fin {
			d.messageBytes = 0
			h.EndOfMessage()
		}
	case d.inPayload:
		d.control = append(d.control, piece...)
	default:
		if d.control != nil {
			piece, d.control = append(d.control, piece...), nil
		}
		err = d.handleControl(piece, h)
	}
	return rest, err
}

func (d *Decoder) handleControl(payload []byte, h Handler) error {
	switch d.frame.OpCode {
	case ws.OpPing:
		h.Ping(payload)
	case ws.OpClose:
		status := ws.StatusNormalClosure
		if len(payload) > 0 {
			var reason string
			status, reason = ws.ParseCloseFrameData(payload)
			if err := ws.CheckCloseFrameData(status, reason); err != nil {
				return violation(err)
			}
		}
		d.done = true
		h.Close(protocol.CloseCode(status))
	}
	return nil
}

func violation(err error) error {
	return protocol.Errorf(protocol.CodeMalformed, "the WebSocket framing is wrong: %v", err)
}
