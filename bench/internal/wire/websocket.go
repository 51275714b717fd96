package wire

import (
	"encoding/binary"

	"github.com/gobwas/ws"
)

// The parts of a WebSocket frame's first two bytes.
const (
	finalBit, opcodeMask = 0x80, 0x0f
	maskBit              = 0x80
	length16, length64   = 126, 127
)

func appendHeader(out []byte, op ws.OpCode, size int, mask byte) []byte {
	out = append(out, finalBit|byte(op))
	switch {
	case size < length16:
		return append(out, mask|byte(size))
	case size < 1<<16:
		return binary.BigEndian.AppendUint16(append(out, mask|length16), uint16(size))
	}
	return binary.BigEndian.AppendUint64(append(out, mask|length64), uint64(size))
}

// AppendFromServer appends a WebSocket frame with no mask.
func AppendFromServer(out []byte, op ws.OpCode, payload []byte) []byte {
	return append(appendHeader(out, op, len(payload), 0), payload...)
}

// AppendFromClient appends a WebSocket frame with a mask that the server has to undo.
func AppendFromClient(out []byte, op ws.OpCode, payload []byte) []byte {
	mask := [4]byte{0x5d, 0x21, 0xc7, 0x93}
	out = append(append(appendHeader(out, op, len(payload), maskBit), mask[:]...), payload...)
	ws.Cipher(out[len(out)-len(payload):], mask, 0)
	return out
}

// Parse returns the WebSocket frame with which p starts, unmasked in place, and the bytes that
// it takes, which are zero if it is incomplete.
func Parse(p []byte) (op ws.OpCode, final bool, payload []byte, size int) {
	if len(p) < 2 {
		return 0, false, nil, 0
	}
	header, length, masked := 2, uint64(p[1]&^maskBit), p[1]&maskBit != 0
	switch {
	case length == length16 && len(p) >= 4:
		header, length = 4, uint64(binary.BigEndian.Uint16(p[2:]))
	case length == length64 && len(p) >= 10:
		header, length = 10, binary.BigEndian.Uint64(p[2:])
	}
	if masked {
		header += 4
	}
	// An extended length that is cut short also ends here, as p is then under 126 bytes.
	if len(p) < header || uint64(len(p)-header) < length {
		return 0, false, nil, 0
	}
	size = header + int(length)
	if masked {
		ws.Cipher(p[header:size], [4]byte(p[header-4:]), 0)
	}
	return ws.OpCode(p[0] & opcodeMask), p[0]&finalBit != 0, p[header:size], size
}
