package presence

import (
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// Watch is the users whom one connection watches.
type Watch struct {
	Viewer    protocol.Identity
	Workspace *workspace.Workspace
	// Send delivers a frame to the connection, without blocking.
	Send func(frame any)

	// The mutex of the tracker's watches guards the rest.
	pairs map[string]*pair // by user
	// asked is the request that has no answer yet.
	asked *request
	// stirred says that some pair is due.
	stirred bool
	// reviewed is when every pair was last made due, and answered when a request last
	// was, by the real clock.
	reviewed, answered time.Time
}

type request struct {
	*protocol.WatchFrame
	settled func()
}

// pair is one watched user, as one connection knows them.
type pair struct {
	subject *subject
	told    protocol.Presence
	visible bool
	due     urgency
}

// urgency is why a pair is to be judged.
type urgency int

const (
	notDue urgency = iota
	// moved follows the user's activity. If the right to see them has gone, nothing is
	// said, since even the moment of saying so would tell of that activity.
	moved
	// reviewed follows anything else, so the connection can be told that it sees nothing.
	reviewed
)

// subject is a user whom some connection of this core watches.
type subject struct {
	watchers map[*Watch]*pair
	// known says that they have been read, and stored that the store then answered.
	known, stored bool
	seen          protocol.TS
	// shown is their presence when it last changed.
	shown protocol.Presence
	// read is when the boards were last asked.
	read time.Time
}

// watches is all of one core's.
type watches struct {
	work bell

	mu       sync.Mutex // never held during I/O
	all      map[*Watch]struct{}
	subjects map[people.ID]*subject
}

// Replace makes a watch that of the frame's users. Unless it returns an error, settled
// is called once the frame is answered. A frame that the next overtakes is answered
// with no users.
func (t *Tracker) Replace(w *Watch, frame *protocol.WatchFrame, settled func()) error {
	if err := frame.Validate(); err != nil {
		return err
	}
	if len(frame.UserIDs) > 0 && t.shedding() {
		return overload.Refusal()
	}
	ws := &t.watches
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.set(w, frame.UserIDs)
	if w.asked = (&request{frame, settled}); len(frame.UserIDs) == 0 {
		w.answer(nil)
	}
	ws.work.ring()
	return nil
}

// End leaves a watch with no users. Nothing is sent for it afterwards.
func (t *Tracker) End(w *Watch) {
	t.watches.mu.Lock()
	defer t.watches.mu.Unlock()
	t.watches.set(w, nil)
}

// Review has the watchers of a user judged again, now.
func (t *Tracker) Review(id people.ID) {
	t.watches.mu.Lock()
	defer t.watches.mu.Unlock()
	if s := t.watches.subjects[id]; s != nil {
		for w, p := range s.watchers {
			w.stir(p, reviewed)
		}
		t.watches.work.ring()
	}
}

func (w *Watch) stir(p *pair, why urgency) { p.due, w.stirred = max(p.due, why), true }

// answer ends the request, if there is one.
func (w *Watch) answer(users []protocol.Presence) {
	if w.asked == nil {
		return
	}
	if len(users) > 0 || w.asked.ID != nil {
		w.Send(&protocol.PresenceFrame{Header: protocol.Header{Type: protocol.TypePresence, ID: w.asked.ID}, Users: users})
	}
	w.asked.settled()
	w.asked = nil
}

func (ws *watches) set(w *Watch, users []string) {
	w.answer(nil)
	before := w.pairs
	w.pairs = make(map[string]*pair, len(users))
	for _, user := range users {
		id := people.ID{Workspace: w.Viewer.Workspace, User: user}
		s := ws.subjects[id]
		if s == nil {
			s = &subject{watchers: make(map[*Watch]*pair)}
			ws.subjects[id] = s
		}
		p := &pair{subject: s, told: protocol.Presence{UserID: user}}
		w.pairs[user], s.watchers[w] = p, p
		w.stir(p, reviewed)
	}
	for user, p := range before {
		if w.pairs[user] != nil {
			continue
		}
		if delete(p.subject.watchers, w); len(p.subject.watchers) == 0 {
			delete(ws.subjects, people.ID{Workspace: w.Viewer.Workspace, User: user})
		}
	}
	if ws.all[w] = (struct{}{}); len(users) == 0 {
		delete(ws.all, w)
	}
}

// hear takes sightings that a core has announced.
func (ws *watches) hear(woken news) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for user, at := range woken.Seen {
		if s := ws.subjects[people.ID{Workspace: woken.Workspace, User: user}]; s != nil {
			s.seen = max(s.seen, at)
			ws.work.ring()
		}
	}
}
