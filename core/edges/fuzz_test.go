package edges

import (
	"testing"

	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// strictSessions fails if a session is added twice, or closed when it is not open.
type strictSessions struct {
	callLog
	t    *testing.T
	open map[relay.SessionID]bool
}

func (s *strictSessions) set(id relay.SessionID, open bool) {
	if s.open[id] == open {
		s.t.Fatalf("session %d was made open=%t twice", id, open)
	}
	s.open[id] = open
}

func (s *strictSessions) Add(added relay.Session)  { s.set(added.ID, true) }
func (s *strictSessions) Close(id relay.SessionID) { s.set(id, false) }

func FuzzTableChanges(f *testing.F) {
	f.Add(wire.Marshal(changes(2, 1, 2)), wire.Marshal(changes(1, 2, -1, 3, 3, -9)))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var whole, later wire.Changes
		if whole.UnmarshalVT(first) != nil || later.UnmarshalVT(second) != nil {
			return
		}
		sessions := &strictSessions{t: t, open: make(map[relay.SessionID]bool)}
		tb := table{sessions: sessions}
		tb.replace(whole.After, whole.Changes)
		tb.apply(&later)
		tb.replace(later.After, later.Changes)
		tb.discard()
		for id, open := range sessions.open {
			if open {
				t.Errorf("session %d outlived its table", id)
			}
		}
	})
}
