package wsframe

import (
	"slices"

	"github.com/gobwas/ws"

	"github.com/dunlin-im/dunlin/edge/internal/buffer"
	"github.com/dunlin-im/dunlin/protocol"
)

// MaxHeaderBytes is the most that framing adds to a message.
const MaxHeaderBytes = ws.MaxHeaderSize

// AppendTextHeader starts a text message. The caller appends its size bytes.
func AppendTextHeader(b *buffer.Buffer, size int) { appendHeader(b, ws.OpText, size) }

// AppendClose appends a close frame. The reason must be short.
func AppendClose(b *buffer.Buffer, status protocol.CloseCode, reason string) {
	appendControl(b, ws.OpClose, ws.NewCloseFrameBody(ws.StatusCode(status), reason))
}

// AppendPong appends the answer to a ping.
func AppendPong(b *buffer.Buffer, payload []byte) { appendControl(b, ws.OpPong, payload) }

// Ping returns an empty ping, which nobody may change.
func Ping() []byte { return ws.CompiledPing }

func appendControl(b *buffer.Buffer, op ws.OpCode, payload []byte) {
	appendHeader(b, op, len(payload))
	b.B = append(b.B, payload...)
}

// appendHeader lends the library b's spare room as scratch space, so the header
// is built where it belongs.
func appendHeader(b *buffer.Buffer, op ws.OpCode, size int) {
	b.B = slices.Grow(b.B, MaxHeaderBytes)
	header := ws.Header{Fin: true, OpCode: op, Length: int64(size)}
	_ = ws.WriteHeaderBuffer(b, header, b.B[len(b.B):]) // writing to a Buffer cannot fail
}
