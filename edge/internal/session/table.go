package session

import (
	"sync"
	"sync/atomic"

	"github.com/dunlin-im/dunlin/protocol/relay"
)

// A session's id is its slot's index, under the count of that slot's uses. So a
// lookup is one index, and an id never comes round again.
const (
	slotBits      = 32
	slotMask      = 1<<slotBits - 1
	oneGeneration = 1 << slotBits
)

type slot = atomic.Pointer[Session]

// table finds sessions by id. Lookups take no lock.
type table struct {
	slots atomic.Pointer[[]slot] // replaced by a longer copy when full

	mu   sync.Mutex        // held to change anything
	used int               // slots that have ever held a session
	free []relay.SessionID // the next id of each vacant slot
}

// add gives s its id.
func (t *table) add(s *Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.free) - 1; last >= 0 {
		s.id, t.free = t.free[last], t.free[:last]
	} else {
		s.id = oneGeneration | relay.SessionID(t.used)
		t.used++
		t.grow()
	}
	(*t.slots.Load())[s.id&slotMask].Store(s)
}

func (t *table) grow() {
	old := *t.slots.Load()
	if t.used <= len(old) {
		return
	}
	longer := make([]slot, 2*t.used)
	for i := range old {
		longer[i].Store(old[i].Load())
	}
	t.slots.Store(&longer)
}

func (t *table) remove(s *Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	(*t.slots.Load())[s.id&slotMask].Store(nil)
	if next := s.id + oneGeneration; next > s.id { // a slot whose count would wrap is retired
		t.free = append(t.free, next)
	}
}

func (t *table) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.used - len(t.free)
}

// get returns nil for an id that has been removed or was never given out.
func (t *table) get(id relay.SessionID) *Session {
	slots := *t.slots.Load()
	if index := uint64(id & slotMask); index < uint64(len(slots)) {
		if s := slots[index].Load(); s != nil && s.id == id {
			return s
		}
	}
	return nil
}

// all yields at least the sessions that were added before the call.
func (t *table) all(yield func(*Session) bool) {
	slots := *t.slots.Load()
	for i := range slots {
		if s := slots[i].Load(); s != nil && !yield(s) {
			return
		}
	}
}
