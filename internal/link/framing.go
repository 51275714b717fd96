package link

import (
	"encoding/binary"
	"fmt"

	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// A message is the length of its body in four bytes, big-endian, its kind in one,
// and the body.
const (
	headerBytes     = 5
	maxMessageBytes = MaxBodyBytes + 1<<10
)

func appendHeader(b []byte, kind wire.Kind, size int) []byte {
	return append(binary.BigEndian.AppendUint32(b, uint32(size)), byte(kind))
}

func appendMessage(b []byte, kind wire.Kind, m wire.Message, size int) []byte {
	return wire.Append(appendHeader(b, kind, size), m, size)
}

func parseHeader(header []byte, limit uint32) (kind wire.Kind, size int, err error) {
	length := binary.BigEndian.Uint32(header)
	if length > limit {
		return 0, 0, fmt.Errorf("a message of %d bytes is past the limit of %d", length, limit)
	}
	return wire.Kind(header[4]), int(length), nil
}

// splitMessages visits each whole message at the start of b, and returns how many
// bytes they took.
func splitMessages(b []byte, visit func(kind wire.Kind, body []byte) error) (used int, err error) {
	for len(b)-used >= headerBytes {
		kind, size, err := parseHeader(b[used:], maxMessageBytes)
		if err != nil {
			return used, err
		}
		end := used + headerBytes + size
		if end > len(b) {
			break
		}
		if err := visit(kind, b[used+headerBytes:end:end]); err != nil {
			return used, err
		}
		used = end
	}
	return used, nil
}
