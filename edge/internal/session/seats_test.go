package session

import (
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestEachUserHasTheirOwnSeats(t *testing.T) {
	var s seats
	limits := map[protocol.Identity]int{
		{Workspace: "a", User: "ann", Role: protocol.RoleMember}: protocol.MaxUserConnections,
		{Workspace: "b", User: "ann", Role: protocol.RoleMember}: protocol.MaxUserConnections,
		{Workspace: "a", User: "bot", Role: protocol.RoleServer}: 100 * protocol.MaxUserConnections,
	}
	for who, limit := range limits {
		taken := 0
		for range 2 * limit {
			if s.take(who) == nil {
				taken++
			}
		}
		if taken != limit {
			t.Errorf("%v took %d seats, want %d", who, taken, limit)
		}
	}
	for who, limit := range limits {
		for range limit {
			s.free(who)
		}
	}
	if len(s.taken) != 0 {
		t.Errorf("%d users are remembered after all have left", len(s.taken))
	}
}
