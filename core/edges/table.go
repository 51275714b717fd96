package edges

import (
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// table is a copy of one edge's table, which it mirrors into sessions. Changes reach
// it by two roads, so it takes them in any order and any number of times.
type table struct {
	sessions Sessions
	open     map[relay.SessionID]struct{}
	// present is whether open is the edge's table as it was at version.
	present bool
	version uint64
}

// apply makes the changes that are new. It reports false, and makes none, if some
// before them are missing.
func (t *table) apply(changes *wire.Changes) bool {
	if !t.present || changes.After > t.version {
		return false
	}
	for _, change := range changes.Changes[min(t.version-changes.After, uint64(len(changes.Changes))):] {
		if change.Identity != nil {
			t.add(change)
		} else {
			t.remove(relay.SessionID(change.Session))
		}
		t.version++
	}
	return true
}

// preload opens the sessions in one part of a first table, ahead of replace. Opening a large
// table's all at once would keep the link's reader from its heartbeats until the link dropped.
func (t *table) preload(part []*wire.Change) {
	if t.present {
		return // the part may be older than what is here
	}
	for _, change := range part {
		t.add(change)
	}
}

// replace takes a whole table, unless gossip has brought a later one meanwhile.
// Sessions that are in both stay open throughout.
func (t *table) replace(version uint64, whole []*wire.Change) {
	if t.present && version <= t.version {
		return
	}
	kept := make(map[relay.SessionID]bool, len(whole))
	for _, change := range whole {
		kept[relay.SessionID(change.Session)] = true
		t.add(change)
	}
	for id := range t.open {
		if !kept[id] {
			t.remove(id)
		}
	}
	t.present, t.version = true, version
}

func (t *table) discard() {
	for id := range t.open {
		t.remove(id)
	}
	t.open, t.present, t.version = nil, false, 0
}

func (t *table) has(id relay.SessionID) bool {
	_, open := t.open[id]
	return open
}

func (t *table) add(change *wire.Change) {
	id := relay.SessionID(change.Session)
	if t.has(id) {
		return
	}
	if t.open == nil {
		t.open = make(map[relay.SessionID]struct{})
	}
	t.open[id] = struct{}{}
	t.sessions.Add(relay.Session{ID: id, Bearer: change.Identity.Public(), Hello: relay.Hello{Device: change.Device}, Opened: protocol.TS(change.Opened), Address: change.Address})
}

func (t *table) remove(id relay.SessionID) {
	if t.has(id) {
		delete(t.open, id)
		t.sessions.Close(id)
	}
}
