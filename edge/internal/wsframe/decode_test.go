package wsframe

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gobwas/ws"

	"github.com/dunlin-im/dunlin/edge/internal/buffer"
	"github.com/dunlin-im/dunlin/protocol"
)

// transcript records text as it is, and everything else in angle brackets.
type transcript struct{ strings.Builder }

func (r *transcript) Text(piece []byte)               { r.Write(piece) }
func (r *transcript) EndOfMessage()                   { r.WriteString("<end>") }
func (r *transcript) Ping(payload []byte)             { fmt.Fprintf(r, "<ping %s>", payload) }
func (r *transcript) Close(status protocol.CloseCode) { fmt.Fprintf(r, "<close %d>", status) }

func decodeInPieces(input []byte, size int) string {
	var decoder Decoder
	var out transcript
	for piece := range slices.Chunk(bytes.Clone(input), size) {
		if err := decoder.Decode(piece, &out); err != nil {
			fmt.Fprintf(&out, "<%s>", protocol.AsError(err).Code)
		}
	}
	return out.String()
}

func frame(op ws.OpCode, final bool, payload string) []byte {
	return ws.MustCompileFrame(ws.MaskFrame(ws.NewFrame(op, final, []byte(payload))))
}

func header(h ws.Header) []byte {
	var b bytes.Buffer
	h.Masked = true
	_ = ws.WriteHeader(&b, h)
	return b.Bytes()
}

type example struct {
	name  string
	input []byte
	want  string
}

func examples() []example {
	text, medium := frame(ws.OpText, true, "hi"), strings.Repeat("m", 300)
	return []example{
		{"two messages", slices.Concat(text, text), "hi<end>hi<end>"},
		{"an empty message", frame(ws.OpText, true, ""), "<end>"},
		{"a 16-bit length", frame(ws.OpText, true, medium), medium + "<end>"},
		{"a ping between fragments", slices.Concat(frame(ws.OpText, false, "a"), frame(ws.OpPing, true, "xyz"), frame(ws.OpContinuation, true, "b")), "a<ping xyz>b<end>"},
		{"a pong", slices.Concat(frame(ws.OpPong, true, "x"), text), "hi<end>"},
		{"nothing follows a close", slices.Concat(frame(ws.OpClose, true, "\x0f\xa0bye"), text), "<close 4000>"},
		{"a close with no status", frame(ws.OpClose, true, ""), "<close 1000>"},
		{"a close with half a status", frame(ws.OpClose, true, "x"), "<malformed>"},
		{"a close with a reserved status", frame(ws.OpClose, true, "\x03\xed"), "<malformed>"},
		{"nothing follows an error", slices.Concat(frame(ws.OpBinary, true, "x"), text), "<malformed>"},
		{"no mask", ws.MustCompileFrame(ws.NewTextFrame([]byte("hi"))), "<malformed>"},
		{"a reserved bit", header(ws.Header{Fin: true, OpCode: ws.OpText, Rsv: 4}), "<malformed>"},
		{"a reserved opcode", frame(3, true, ""), "<malformed>"},
		{"a continuation of nothing", frame(ws.OpContinuation, true, "x"), "<malformed>"},
		{"a message inside a message", slices.Concat(frame(ws.OpText, false, "a"), text), "a<malformed>"},
		{"a fragmented ping", frame(ws.OpPing, false, ""), "<malformed>"},
		{"a long ping", header(ws.Header{Fin: true, OpCode: ws.OpPing, Length: 126}), "<malformed>"},
		{"a negative length", append([]byte{0x81}, bytes.Repeat([]byte{0xff}, 13)...), "<malformed>"},
		{"the longest message", header(ws.Header{OpCode: ws.OpText, Length: protocol.MaxFrameBytes}), ""},
		{"the longest message after another", slices.Concat(text, header(ws.Header{OpCode: ws.OpText, Length: protocol.MaxFrameBytes})), "hi<end>"},
		{"a byte longer", header(ws.Header{OpCode: ws.OpText, Length: protocol.MaxFrameBytes + 1}), "<too_large>"},
		{"fragments that add up", slices.Concat(frame(ws.OpText, false, "a"), header(ws.Header{Length: protocol.MaxFrameBytes})), "a<too_large>"},
	}
}

func TestDecode(t *testing.T) {
	for _, tt := range examples() {
		t.Run(tt.name, func(t *testing.T) {
			for size := 1; size <= len(tt.input); size++ {
				if got := decodeInPieces(tt.input, size); got != tt.want {
					t.Fatalf("in pieces of %d: got %q, want %q", size, got, tt.want)
				}
			}
		})
	}
}

// How the network cuts the stream must make no difference.
func FuzzDecode(f *testing.F) {
	for _, seed := range examples() {
		f.Add(seed.input, uint8(2))
	}
	f.Fuzz(func(t *testing.T, input []byte, size uint8) {
		if whole, cut := decodeInPieces(input, len(input)+1), decodeInPieces(input, int(size)+1); whole != cut {
			t.Errorf("whole: %q\nin pieces of %d: %q", whole, int(size)+1, cut)
		}
	})
}

func TestEncodedMessagesReadBack(t *testing.T) {
	out := buffer.Get(0)
	sizes := []int{0, 125, 126, 65535, 65536}
	for _, size := range sizes {
		AppendTextHeader(out, size)
		out.B = append(out.B, make([]byte, size)...)
	}
	in := bytes.NewBuffer(out.B)
	for _, size := range sizes {
		if got, err := ws.ReadHeader(in); err != nil || got != (ws.Header{Fin: true, OpCode: ws.OpText, Length: int64(size)}) {
			t.Fatalf("got %+v, %v; want a text message of %d bytes", got, err, size)
		}
		in.Next(size)
	}
}
