package edges

import (
	"context"
	"slices"
	"testing"
)

func TestFirstTableIsOpenedPartByPart(t *testing.T) {
	var calls callLog
	copied := table{sessions: &calls}
	want := func(when string, wanted ...string) {
		t.Helper()
		if !slices.Equal(calls, wanted) {
			t.Errorf("%s: the calls are %v, want %v", when, calls, wanted)
		}
		calls = nil
	}
	copied.preload(changes(0, 1, 2).Changes)
	want("a first part", "+1", "+2")
	if copied.present || copied.apply(changes(0, 9)) {
		t.Error("a part passed for the whole table")
	}

	// The link drops, and session 1 closes before the next.
	again := changes(0, 2, 3).Changes
	copied.preload(again)
	copied.replace(4, again)
	want("the table on the next link", "+3", "-1")

	copied.preload(changes(0, 1).Changes)
	want("a part of a table that gossip has overtaken")
}

func TestOnlyLinkedEdgesWithNoTableAreAwaited(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, tt := range []struct {
		name      string
		edge      *edge
		wantsWait bool
	}{
		{"a table on its way", &edge{current: new(edgeLink)}, true},
		{"a table that has arrived", &edge{current: new(edgeLink), table: table{present: true}}, false},
		{"a link that dropped first", new(edge), false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			all := &Edges{edges: map[incarnation]*edge{{name: "edge"}: tt.edge}}
			if waited := all.AwaitLinkedTables(ended) != nil; waited != tt.wantsWait {
				t.Errorf("waited = %v, want %v", waited, tt.wantsWait)
			}
		})
	}
}
