package wire

import (
	"bytes"
	"fmt"

	"github.com/dunlin-im/dunlin/protocol"
)

// Is reports whether a server's frame has this type. Servers write the type first.
func Is(frame []byte, frameType protocol.FrameType) bool {
	const start = len(`{"type":"`)
	end := start + len(frameType)
	return len(frame) > end && string(frame[start:end]) == string(frameType) && frame[end] == '"'
}

// After returns what follows the first marker, such as `"seq":`, or nil. A quote
// within a JSON string is escaped, so text cannot pass for a field's name.
func After(frame []byte, marker string) []byte {
	_, rest, _ := bytes.Cut(frame, []byte(marker))
	return rest
}

// Number returns the value of the digits with which p starts, or zero.
func Number(p []byte) (n uint64) {
	for _, digit := range p {
		if digit < '0' || digit > '9' {
			break
		}
		n = 10*n + uint64(digit-'0')
	}
	return n
}

// HasMore reports whether a synced frame is followed by another page.
func HasMore(synced []byte) bool {
	return bytes.HasPrefix(After(synced, `"has_more":`), []byte("true"))
}

// Refusal returns the error that a frame carries, which is a *protocol.Error if it is
// an error frame.
func Refusal(frame []byte) error {
	var refusal protocol.ErrorFrame
	if protocol.Unmarshal(frame, &refusal) != nil || refusal.Type != protocol.TypeError {
		return fmt.Errorf("an unexpected frame of type %.40q", protocol.TypeOf(frame))
	}
	return &refusal.Error
}
