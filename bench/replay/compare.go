package main

import (
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

// sentLine is a line with the place that it must have. Only its ts is the server's word.
type sentLine struct {
	logLine
	seq        uint64
	ts, thread protocol.TS
}

// compare returns the first difference between some of a channel's lines and what was
// read from the server, oldest first.
func compare(want []sentLine, got []protocol.Message) error {
	for i, line := range want {
		if i == len(got) {
			return fmt.Errorf("line %d is lost: the messages end after %d of %d", line.number, len(got), len(want))
		}
		message := &got[i]
		if !line.equals(message) {
			return fmt.Errorf("line %d: the log has %q from %q, but seq %d is %q from %q",
				line.number, line.text, line.user, message.Seq, message.Text, message.UserID)
		}
		if message.Seq != line.seq {
			return fmt.Errorf("line %d has seq %d, not %d", line.number, message.Seq, line.seq)
		}
		if message.TS != line.ts || message.ThreadTS != line.thread {
			return fmt.Errorf("line %d is %v in thread %v, not %v in %v", line.number, message.TS, message.ThreadTS, line.ts, line.thread)
		}
	}
	if len(got) > len(want) {
		extra := &got[len(want)]
		return fmt.Errorf("seq %d, %q from %q, comes after the log's end", extra.Seq, extra.Text, extra.UserID)
	}
	return nil
}

// compareSummary checks what a root says of its replies against a recount.
func compareSummary(replies []sentLine, got protocol.Thread) error {
	var want protocol.Thread
	for _, reply := range replies {
		want.ReplyCount, want.LastReplyTS = want.ReplyCount+1, reply.ts
		if len(want.ReplyUserIDs) < protocol.MaxListedRepliers && !slices.Contains(want.ReplyUserIDs, reply.user) {
			want.ReplyUserIDs = append(want.ReplyUserIDs, reply.user)
		}
	}
	if got.ReplyCount != want.ReplyCount || got.LastReplyTS != want.LastReplyTS || !slices.Equal(got.ReplyUserIDs, want.ReplyUserIDs) {
		return fmt.Errorf("its root says %+v, but a recount gives %+v", got, want)
	}
	return nil
}

func (l logLine) equals(message *protocol.Message) bool {
	return l.user == message.UserID && l.text == message.Text
}
