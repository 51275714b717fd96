package main

import (
	"fmt"

	"github.com/dunlin-im/dunlin/protocol"
)

// compare returns the first difference between a channel's log and what was read
// from the server, oldest first. The first message must have the seq after start.
func compare(want []logLine, got []protocol.Message, start uint64) error {
	for i, line := range want {
		if i == len(got) {
			return fmt.Errorf("line %d is lost: the messages end after %d of %d", line.number, len(got), len(want))
		}
		message := &got[i]
		if !line.equals(message) {
			return fmt.Errorf("line %d: the log has %q from %q, but seq %d is %q from %q",
				line.number, line.text, line.user, message.Seq, message.Text, message.UserID)
		}
		if seq := start + uint64(i) + 1; message.Seq != seq {
			return fmt.Errorf("line %d has seq %d, not %d", line.number, message.Seq, seq)
		}
	}
	if len(got) > len(want) {
		extra := &got[len(want)]
		return fmt.Errorf("seq %d, %q from %q, comes after the log's end", extra.Seq, extra.Text, extra.UserID)
	}
	return nil
}

func (l logLine) equals(message *protocol.Message) bool {
	return l.user == message.UserID && l.text == message.Text
}
