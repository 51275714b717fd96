package edges

import (
	"fmt"
	"slices"
	"testing"

	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

type callLog []string

func (l *callLog) Add(s relay.Session)                  { *l = append(*l, fmt.Sprint("+", s.ID)) }
func (l *callLog) Close(id relay.SessionID)             { *l = append(*l, fmt.Sprint("-", id)) }
func (l *callLog) Relayed(relay.SessionID, relay.Frame) {}
func (l *callLog) Linked()                              {}

// changes opens the positive sessions and closes the negative.
func changes(after uint64, sessions ...int) *wire.Changes {
	all := &wire.Changes{After: after}
	for _, id := range sessions {
		change := &wire.Change{Session: uint64(max(id, -id))}
		if id > 0 {
			change.Identity = &wire.Identity{}
		}
		all.Changes = append(all.Changes, change)
	}
	return all
}

func TestTableTakesChangesInAnyOrderAndOnce(t *testing.T) {
	var calls callLog
	tb := table{sessions: &calls}
	step := func(what string, do func(), want ...string) {
		t.Helper()
		calls = nil
		if do(); !slices.Equal(calls, want) {
			t.Fatalf("%s: the calls were %v, want %v", what, calls, want)
		}
	}
	step("changes before any table", func() { tb.apply(changes(0, 1)) })
	step("the first table", func() { tb.replace(2, changes(0, 1, 2).Changes) }, "+1", "+2")
	step("a gap", func() { tb.apply(changes(3, 3)) })
	step("an overlap", func() { tb.apply(changes(1, 2, -1, 3)) }, "-1", "+3")
	step("a late repeat", func() { tb.apply(changes(0, 1)) })
	step("a table that gossip has overtaken", func() { tb.replace(2, changes(0, 1, 2).Changes) })
	step("a later table", func() { tb.replace(9, changes(0, 3, 4).Changes) }, "+4", "-2")
}

func TestSkippedSessionsAreBounded(t *testing.T) {
	var out outlet
	deliver := func(id relay.SessionID) {
		out.Deliver([]relay.Delivery{{Sessions: []relay.SessionID{id}, Frames: []byte("\n")}})
	}
	for id := range relay.SessionID(maxSkipped) {
		deliver(id)
	}
	if out.allSkipped || len(out.skipped) != maxSkipped {
		t.Fatalf("at the bound, %d are named and all is %t", len(out.skipped), out.allSkipped)
	}
	if deliver(maxSkipped); !out.allSkipped || len(out.skipped) > 0 {
		t.Errorf("past the bound, %d are named and all is %t", len(out.skipped), out.allSkipped)
	}
}
