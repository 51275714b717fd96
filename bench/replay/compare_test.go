package main

import (
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestCompare(t *testing.T) {
	const start = 2
	log := []sentLine{{logLine: logLine{10, "ann", "one", 0}, seq: 3}, {logLine: logLine{11, "bob", "two", 0}, seq: 4}, {logLine: logLine{12, "ann", "café ", 0}, seq: 5}}
	// stored numbers "user:text" pairs as a server that sees no fault would.
	stored := func(pairs ...string) []protocol.Message {
		var messages []protocol.Message
		for i, pair := range pairs {
			user, text, _ := strings.Cut(pair, ":")
			messages = append(messages, protocol.Message{Seq: start + uint64(i) + 1, UserID: user, Text: text})
		}
		return messages
	}
	gapped := stored("ann:one", "bob:two", "ann:café ")
	gapped[2].Seq++
	threaded := stored("ann:one", "bob:two", "ann:café ")
	threaded[1].ThreadTS = 7

	for _, tt := range []struct {
		name string
		got  []protocol.Message
		want string
	}{
		{"equal", stored("ann:one", "bob:two", "ann:café "), ""},
		{"lost", stored("ann:one", "ann:café "), `line 11: the log has "two"`},
		{"last lost", stored("ann:one", "bob:two"), "line 12 is lost"},
		{"all lost", nil, "line 10 is lost"},
		{"doubled", stored("ann:one", "ann:one", "bob:two", "ann:café "), `seq 4 is "one"`},
		{"last doubled", stored("ann:one", "bob:two", "ann:café ", "ann:café "), "seq 6"},
		{"reordered", stored("bob:two", "ann:one", "ann:café "), "line 10"},
		{"trimmed", stored("ann:one", "bob:two", "ann:café"), "line 12"},
		{"normalized", stored("ann:one", "bob:two", "ann:cafe\u0301 "), "line 12"},
		{"another author", stored("ann:one", "eve:two", "ann:café "), `from "eve"`},
		{"gap in seq", gapped, "line 12 has seq 6, not 5"},
		{"in a thread", threaded, "line 11 is"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			err := compare(log, tt.got)
			if (err == nil) != (tt.want == "") || (err != nil && !strings.Contains(err.Error(), tt.want)) {
				t.Errorf("compare = %v, want %q", err, tt.want)
			}
		})
	}
}

func TestCompareSummaryCatchesEachWrongField(t *testing.T) {
	replies := []sentLine{{logLine: logLine{user: "bob"}, ts: 1}, {logLine: logLine{user: "ann"}, ts: 2}, {logLine: logLine{user: "bob"}, ts: 3}}
	if err := compareSummary(replies, protocol.Thread{ReplyCount: 3, LastReplyTS: 3, ReplyUserIDs: []string{"bob", "ann"}}); err != nil {
		t.Error(err)
	}
	for _, wrong := range []protocol.Thread{
		{ReplyCount: 2, LastReplyTS: 3, ReplyUserIDs: []string{"bob", "ann"}},
		{ReplyCount: 3, LastReplyTS: 2, ReplyUserIDs: []string{"bob", "ann"}},
		{ReplyCount: 3, LastReplyTS: 3, ReplyUserIDs: []string{"ann", "bob"}},
	} {
		if compareSummary(replies, wrong) == nil {
			t.Errorf("%+v passed", wrong)
		}
	}
}
