package clustertest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// story is what the checker is given.
type story struct {
	history, device []protocol.Event
	sends           []Send
	reads           []Read
}

func at(second int64) time.Time { return time.Unix(second, 0) }

func message(seq uint64, user, text string) protocol.Event {
	return protocol.Event{Type: protocol.TypeMessage, Message: protocol.Message{ChannelID: "c", Seq: seq, TS: protocol.TS(seq), UserID: user, Text: text}}
}

// goodStory has two sends of Ann's in flight together, then one of Bob's, and then one
// of his with no answer.
func goodStory() story {
	history := []protocol.Event{message(1, "ann", "a1"), message(2, "ann", "a2"), message(3, "bob", "b1")}
	return story{
		history: history,
		device:  slices.Clone(history),
		sends: []Send{
			{Stream: "ann", User: "ann", Channel: "c", Text: "a1", Began: at(1), Acked: at(3), Seq: 1, TS: 1},
			{Stream: "ann", User: "ann", Channel: "c", Text: "a2", Began: at(2), Acked: at(4), Seq: 2, TS: 2},
			{Stream: "bob", User: "bob", Channel: "c", Text: "b1", Began: at(5), Acked: at(7), Seq: 3, TS: 3},
			{Stream: "bob", User: "bob", Channel: "c", Text: "b2", Began: at(8)},
		},
		reads: []Read{{Channel: "c", Began: at(6), Seq: 2}},
	}
}

func (s *story) store(event protocol.Event) {
	s.history, s.device = append(s.history, event), append(s.device, event)
}

// swap makes the server store, acknowledge and deliver two sends in each other's place.
func (s *story) swap(i, j int) {
	a, b := &s.sends[i], &s.sends[j]
	a.Seq, a.TS, b.Seq, b.TS = b.Seq, b.TS, a.Seq, a.TS
	s.history[j], s.history[i] = message(a.Seq, a.User, a.Text), message(b.Seq, b.User, b.Text)
	s.device = s.history
}

func TestChecker(t *testing.T) {
	for _, tt := range []struct {
		name   string
		change func(*story)
		want   string
	}{
		{"nothing is wrong", func(*story) {}, ""},
		{"an unanswered send may be stored", func(s *story) { s.store(message(4, "bob", "b2")) }, ""},
		{"overlapping sends of two streams may take either order", func(s *story) { s.sends[1].Stream = "ann's laptop"; s.swap(0, 1) }, ""},
		{"a read may miss a send that is still in flight", func(s *story) { s.reads[0] = Read{Channel: "c", Began: at(2)} }, ""},

		{"the last acknowledged send is gone", func(s *story) { s.history, s.device = s.history[:2], s.device[:2] }, "lost"},
		{"a whole channel is gone", func(s *story) { s.history, s.device = nil, nil }, "lost"},
		{"another message took an acknowledged seq", func(s *story) { s.history[2].Text = "b2" }, "lost"},
		{"an acknowledged ts changed", func(s *story) { s.sends[2].TS = 9 }, "lost"},
		{"an acknowledged send is stored twice", func(s *story) { s.store(message(4, "ann", "a1")) }, "doubled"},
		{"an unanswered send is stored twice", func(s *story) { s.store(message(4, "bob", "b2")); s.store(message(5, "bob", "b2")) }, "doubled"},
		{"nobody sent a message", func(s *story) { s.store(message(4, "ann", "a9")) }, "invented"},
		{"a message has the wrong sender", func(s *story) { s.store(message(4, "ann", "b2")) }, "invented"},
		{"a seq is skipped", func(s *story) { s.store(message(5, "bob", "b2")) }, "gap"},
		{"a ts falls", func(s *story) { s.store(message(4, "bob", "b2")); s.history[3].TS = 1 }, "clock"},
		{"one stream's sends change places", func(s *story) { s.swap(0, 1) }, "reordered"},
		{"a send precedes one that was acknowledged before it began", func(s *story) { s.swap(1, 2) }, "reordered"},
		{"a read misses an acknowledged send", func(s *story) { s.reads[0].Seq = 1 }, "stale"},
		{"a device lacks the last event", func(s *story) { s.device = s.device[:2] }, "missed"},
		{"a device got nothing", func(s *story) { s.device = nil }, "missed"},
		{"a device got an event twice", func(s *story) { s.device = slices.Insert(s.device, 1, s.device[0]) }, "differs"},
		{"a device got other text", func(s *story) { s.device[1].Text = "b2" }, "differs"},
		{"a device got what history lacks", func(s *story) { s.device = append(s.device, message(4, "bob", "b2")) }, "invented"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := goodStory()
			tt.change(&s)
			history := Logs{"c": s.history}
			err := errors.Join(CheckHistory(history, s.sends), CheckReads(s.reads, s.sends), CheckDevice(history, Logs{"c": s.device}))
			if tt.want == "" && err != nil || tt.want != "" && (err == nil || !strings.HasPrefix(err.Error(), tt.want)) {
				t.Errorf("got %v, want %q", err, tt.want)
			}
		})
	}
}
