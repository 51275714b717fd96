package check

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/protocol"
)

// story is a record by its calls' names, so that a test can spoil one.
type story map[string]*history.Call

func at(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func (s story) add(name string, began float64, call history.Call) *history.Call {
	call.Began, call.Ended = at(began), at(began+0.5)
	if call.Outcome == "" {
		call.Outcome = history.OK
	}
	s[name] = &call
	return &call
}

func (s story) check() *Report { return Run(slices.Collect(maps.Values(s))) }

func item(kind protocol.FrameType, seq uint64, text string, target uint64, members ...string) history.Item {
	return history.Item{Type: kind, Channel: "c", Seq: seq, TS: protocol.TS(seq), User: "ann", Text: text, Target: target, Members: members}
}

func message(seq uint64, text string) history.Item { return item(protocol.TypeMessage, seq, text, 0) }

func send(channel, text string, seq uint64) history.Call {
	return history.Call{Op: history.Send, User: "ann", Channel: channel, Text: text, Seq: seq, TS: protocol.TS(seq)}
}

func unknown(call history.Call) history.Call {
	call.Outcome, call.Seq, call.TS = history.Unknown, 0, 0
	return call
}

func read(op history.Op, user string, target uint64, items ...history.Item) history.Call {
	return history.Call{Op: op, User: user, Channel: "c", Target: target, Items: items}
}

// faultless exercises every guarantee. Of its two sends with unknown outcomes, one lands
// after much else, and one never does.
func faultless() story {
	log := []history.Item{
		item(protocol.TypeChannelCreated, 1, "", 0, "ann", "val"), message(2, "one"), message(3, "two"),
		item(protocol.TypeMessageEdited, 4, "two again", 3), item(protocol.TypeMessageDeleted, 5, "", 2),
		item(protocol.TypeMemberRemoved, 6, "", 0, "val"), message(7, "late"),
	}
	s := story{}
	s.add("create", 1, history.Call{Op: history.Create, Channel: "c", Seq: 1})
	s.add("late", 2, unknown(send("c", "late", 0)))
	s.add("lost", 2, unknown(send("c", "lost", 0)))
	s.add("one", 3, send("c", "one", 2))
	s.add("two", 4, send("c", "two", 3))
	s.add("repeat", 5, send("c", "one", 2))
	s.add("edit", 6, history.Call{Op: history.Edit, Channel: "c", Target: 3, Text: "two again"})
	s.add("read during the edit", 6.1, read(history.Messages, "val", 0, message(3, "two"), message(2, "one")))
	s.add("delete", 7, history.Call{Op: history.Delete, Channel: "c", Target: 2, Seq: 5})
	s.add("remove", 8, history.Call{Op: history.Remove, Channel: "c", Member: "val", Seq: 6})
	s.add("delete again", 9, history.Call{Op: history.Delete, Channel: "c", Target: 2, Seq: 6})
	s.add("messages", 10, read(history.Messages, "ann", 0, message(3, "two again")))
	s.add("removed", 11, history.Call{Op: history.Events, User: "val", Channel: "c", Outcome: history.Refused, Code: protocol.CodeNotAMember})
	s.add("events", 12, read(history.Events, "ann", 5, log[5:]...))
	s.add("list", 13, history.Call{Op: history.List, User: "ann", Heads: map[string]uint64{"c": 7}})
	for i, event := range log {
		s.add("frame "+string(rune('1'+i)), 13, read(history.Frame, "ann", 0, event)).Began = 0
	}
	s.add("audit", 14, history.Call{Op: history.Audit, User: "ann", Heads: map[string]uint64{"c": 7}})

	s.add("hot", 15, history.Call{Op: history.Compare, Text: "a page", Digest: "d1"})
	s.add("pass", 16, history.Call{Op: history.Tier, Seq: 9})
	s.add("cold", 17, history.Call{Op: history.Compare, Text: "a page", Digest: "d1"})

	s.add("held", 18, send("case", "held", 2))
	s.add("twin", 18, send("case"+TwinSuffix, "twin", 2))
	s.add("hold", 19, history.Call{Op: history.Protect, Channel: "case"})
	s.add("condemn", 20, history.Call{Op: history.Condemn, Channel: "case"})
	s.add("condemn the twin", 20, history.Call{Op: history.Condemn, Channel: "case" + TwinSuffix})
	s.add("hidden", 21, history.Call{Op: history.Hidden, Channel: "case"})
	s.add("kept", 30, history.Call{Op: history.Export, Channel: "case", Items: []history.Item{message(2, "held")}})
	s.add("log", 30, history.Call{Op: history.Export, Channel: "c", Items: slices.Clone(log)})
	return s
}

func TestAFaultlessRecordPassesFromItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history.jsonl")
	record, err := history.NewRecorder(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, call := range faultless() {
		record.Write(call)
	}
	if err := record.Close(); err != nil {
		t.Fatal(err)
	}
	calls, err := history.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	if report := Run(calls); report.Err() != nil {
		t.Errorf("%v\n%v", report.Err(), report.Violations)
	}
}

func TestEachPlantedFaultIsCaught(t *testing.T) {
	for _, tt := range []struct {
		want  Guarantee
		name  string
		spoil func(story)
	}{
		{Durable, "an acknowledged send is not in the log", func(s story) { s.add("gone", 25, send("c", "gone", 8)) }},
		{Durable, "an acknowledged deletion is not in the log", func(s story) { s["delete again"].Target = 3 }},
		{Durable, "an acknowledged edit is not in the log", func(s story) { s.add("again", 25, *s["edit"]).Text = "three" }},
		{Durable, "a channel is gone", func(s story) { delete(s, "log") }},
		{OneOrder, "two sends have one seq", func(s story) { s.add("rival", 4, send("c", "rival", 3)) }},
		{OneOrder, "the log has a gap", func(s story) { s["log"].Items[6].Seq = 8 }},
		{OneOrder, "a ts steps back", func(s story) { s["log"].Items[6].TS = 6 }},
		{OneOrder, "a send is ordered before one that had been acknowledged", func(s story) { s.add("two", 2.2, *s["two"]) }},
		{OneOrder, "a refused send is in the log", func(s story) { s["late"].Outcome = history.Refused }},
		{OneOrder, "a device got another event than the log has", func(s story) { s["frame 3"].Items[0].TS++ }},
		{Once, "a key gives another message", func(s story) { s["repeat"].TS++ }},
		{Once, "a key is stored twice", func(s story) { s["log"].Items = append(s["log"].Items, message(8, "late")) }},
		{NothingMissed, "an event never comes", func(s story) { delete(s, "frame 3") }},
		{NothingMissed, "the last event comes only after the audit", func(s story) { s["frame 7"].Ended = at(15) }},
		{ReadYourWrites, "history lacks a message", func(s story) { s["messages"].Items = nil }},
		{ReadYourWrites, "history lacks an edit", func(s story) { s["messages"].Items[0].Text = "two" }},
		{ReadYourWrites, "the list lacks a channel", func(s story) { s["list"].Heads = nil }},
		{ReadYourWrites, "a read goes back behind another, with no ack between", func(s story) { s["list"].Heads["c"] = 6 }},
		{ReadYourWrites, "a member is refused", func(s story) { s["removed"].User = "ann" }},
		{NoLeak, "a removed member reads", func(s story) { s["removed"].Outcome = history.OK }},
		{NoLeak, "a removed member lists the channel", func(s story) { s["list"].User = "val" }},
		{NoLeak, "a removed member's open socket gets the next event", func(s story) { s["frame 7"].User = "val" }},
		{NoLeak, "search gives deleted text", func(s story) { s.add("search", 25, read(history.Search, "ann", 0, message(2, "one"))) }},
		{NoLeak, "a deleted message's file is served", func(s story) { s.add("file", 25, read(history.Download, "ann", 2, message(2, "one"))) }},
		{NoLeak, "a new socket gets deleted text", func(s story) { s["frame 2"].Began = at(9) }},
		{OneHistory, "a cold page differs", func(s story) { s["cold"].Digest = "d2" }},
		{OneHistory, "a page skips a message", func(s story) { s.add("skip", 25, read(history.Messages, "ann", 0, message(7, "late"))) }},
		{OneHistory, "a message has text that nobody wrote", func(s story) { s["messages"].Items[0].Text = "other" }},
		{HoldsWin, "a held message is destroyed", func(s story) { delete(s, "kept") }},
		{HoldsWin, "what a hold keeps is shown to members", func(s story) { s["hidden"].Items = s["kept"].Items }},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := faultless()
			tt.spoil(s)
			if report := s.check(); len(report.Violations[tt.want]) == 0 || report.Err() == nil {
				t.Errorf("%s was not found broken; the violations are %v", tt.want, report.Violations)
			}
		})
	}
}

func TestWhatACorrectClusterMayDoIsNoViolation(t *testing.T) {
	for name, change := range map[string]func(story){
		"an edit with no answer took effect":   func(s story) { *s["edit"] = unknown(*s["edit"]) },
		"a removal with no answer took effect": func(s story) { *s["remove"] = unknown(*s["remove"]) },
		"a hold with no answer kept nothing":   func(s story) { s["hold"].Outcome = history.Unknown; delete(s, "kept") },
		"a hold came after retention":          func(s story) { s.add("hold", 22, *s["hold"]); delete(s, "kept") },
		"a hold may have been released": func(s story) {
			s.add("end", 22, unknown(history.Call{Op: history.Release, Channel: "case"}))
			delete(s, "kept")
		},
		"a list names a region as missing":       func(s story) { s["list"].Heads, s["list"].More = nil, true },
		"a device was disconnected at its audit": func(s story) { s["audit"].Outcome = history.Unknown; delete(s, "frame 7") },
		"a slow read has what was since deleted": func(s story) { s["read during the edit"].Ended = at(25) },
	} {
		t.Run(name, func(t *testing.T) {
			s := faultless()
			change(s)
			if report := s.check(); len(report.Violations) > 0 {
				t.Error(report.Violations)
			}
		})
	}
}

func TestAGuaranteeThatWasNotExercisedFailsTheRun(t *testing.T) {
	for g, without := range map[Guarantee][]string{
		Durable: {"log", "kept"}, OneOrder: {"log", "kept"}, Once: {"repeat"}, NothingMissed: {"audit"},
		ReadYourWrites: {"read during the edit", "messages", "events", "list"}, NoLeak: {"removed"}, OneHistory: {"pass"}, HoldsWin: {"twin"},
	} {
		s := faultless()
		for _, name := range without {
			delete(s, name)
		}
		report := s.check()
		if err := report.Err(); err == nil || !strings.Contains(err.Error(), string(g)+" was not exercised") || len(report.Violations) > 0 {
			t.Errorf("without %q the verdict is %v, want only that %s was not exercised", without, err, g)
		}
	}
}
