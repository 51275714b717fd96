package presence

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestMemory(t *testing.T) { testBoard(t, newMemory()) }

// testBoard is the contract of a Board.
func testBoard(t *testing.T, board Board) {
	raise := func(workspace string, seen Sightings) {
		t.Helper()
		if err := board.Raise(t.Context(), workspace, seen); err != nil {
			t.Fatal(err)
		}
	}
	want := func(what, workspace string, users []string, want Sightings) {
		t.Helper()
		if got, err := board.Read(t.Context(), workspace, users); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %.200s, %v", what, fmt.Sprint(got), err)
		}
	}
	now := protocol.TSOf(time.Now()) | 1
	raise("w", Sightings{"alice": now, "x:bob": now})
	want("a sighting is exact, and nobody else has one", "w", []string{"carol", "alice"}, Sightings{"alice": now})
	want("nothing crosses workspaces", "w:x", []string{"alice", "bob"}, nil)
	raise("w", Sightings{"alice": now - 1, "x:bob": now + 1})
	want("a sighting only rises", "w", []string{"alice", "x:bob"}, Sightings{"alice": now, "x:bob": now + 1})
	many := make(Sightings)
	for i := range 3 * redisStep {
		many[fmt.Sprint("user", i)] = now + protocol.TS(i)
	}
	raise("w", many)
	want("many users at once", "w", slices.Collect(maps.Keys(many)), many)
}
