package presence

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// roundInterval is how late a watcher can hear that a user has gone offline, and
	// how often one connection's watch is answered at most.
	roundInterval = 250 * time.Millisecond
	// roundPause gathers the work of a round.
	roundPause = 50 * time.Millisecond
	// reviewInterval is the longest that a watch goes on with an old verdict, and that
	// a subject goes unread in case an announcement was missed.
	reviewInterval = 30 * time.Second
	// retryInterval takes its place after a pair could not be judged.
	retryInterval = 5 * time.Second
)

// keepWatching serves every watch, in rounds. A round reads the subjects that may have
// changed, then judges the pairs that have something to be told, and then tells them.
func (t *Tracker) keepWatching(ctx context.Context) {
	defer t.watches.endAll()
	tick := time.NewTicker(roundInterval)
	defer tick.Stop()
	for rest(ctx, roundPause) {
		select {
		case <-t.watches.work:
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		if t.shedding() {
			t.watches.shed()
			continue
		}
		now := t.Chat.Now()
		_, _ = people.Each(ctx, t.watches.toRead(now), func(ctx context.Context, r reading) (none struct{}, _ error) {
			t.read(ctx, r, now)
			return none, nil
		})
		cases, q := t.watches.toJudge(now), t.newInquiry()
		_, _ = people.Each(ctx, cases, func(ctx context.Context, c *hearing) (none struct{}, _ error) {
			caller := channel.Caller{Identity: c.watch.Viewer, Settings: c.watch.Workspace.Settings()}
			c.verdict, c.err = q.judge(ctx, caller, c.shown.UserID)
			return none, nil
		})
		t.watches.tell(cases, now)
	}
}

// reading is some subjects of one workspace.
type reading struct {
	workspace string
	// first says that the store is to be read too.
	first bool
	users []string
}

// stale reports whether the boards may know better. Someone online needs no read until
// their time is up. Someone who has just gone is read again soon, and then ever less
// often, in case a wiped board made them seem so.
func (s *subject) stale(now time.Time) bool {
	if isOnline(s.seen, now) {
		return !s.known
	}
	gone := now.Sub(s.seen.Time()) - protocol.OnlineFor
	return !s.known || s.shown.Online || now.Sub(s.read).Abs() >= min(max(gone/2, shareInterval), reviewInterval)
}

func (ws *watches) toRead(now time.Time) (readings []reading) {
	type kind struct {
		workspace string
		first     bool
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	stale := make(map[kind][]string)
	for id, s := range ws.subjects {
		if s.stale(now) {
			k := kind{id.Workspace, !s.stored}
			stale[k] = append(stale[k], id.User)
		}
	}
	for k, users := range stale {
		readings = append(readings, reading{k.workspace, k.first, users})
	}
	return readings
}

// read makes do with what it gets, so that a watch is answered while the store is down.
func (t *Tracker) read(ctx context.Context, r reading, now time.Time) {
	read := t.recent
	if r.first {
		read = t.lastSeen
	}
	seen, err := read(ctx, r.workspace, r.users)
	if err != nil && ctx.Err() == nil {
		t.Logger.Debug("cannot read presence", "workspace", r.workspace, "error", err)
	}
	t.watches.mu.Lock()
	defer t.watches.mu.Unlock()
	for _, user := range r.users {
		if s := t.watches.subjects[people.ID{Workspace: r.workspace, User: user}]; s != nil && (s.known || r.first) {
			s.known, s.seen, s.read = true, max(s.seen, seen[user]), now
			s.stored = s.stored || err == nil
		}
	}
}

// hearing is a pair that is being judged, with what it would be told.
type hearing struct {
	watch *Watch
	// asked is the request that it is part of the answer to, or nil.
	asked *request
	pair  *pair
	why   urgency
	shown protocol.Presence

	verdict verdict
	err     error
}

// differs ignores the time of someone online, which is always about now.
func differs(a, b protocol.Presence) bool { return a != b && (!a.Online || !b.Online) }

func (ws *watches) toJudge(now time.Time) (cases []*hearing) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for id, s := range ws.subjects {
		before := s.shown
		s.shown = protocol.Presence{UserID: id.User, Online: isOnline(s.seen, now), LastSeen: s.seen}
		if differs(before, s.shown) {
			for w, p := range s.watchers {
				if p.visible {
					w.stir(p, moved)
				}
			}
		}
	}
	for w := range ws.all {
		cases = append(cases, w.toJudge(now)...)
	}
	return cases
}

func (w *Watch) toJudge(now time.Time) (cases []*hearing) {
	if w.asked != nil {
		unread := slices.ContainsFunc(w.asked.UserIDs, func(user string) bool { return !w.pairs[user].subject.known })
		if unread || time.Since(w.answered) < roundInterval {
			return nil
		}
		w.answered = time.Now()
	}
	least := notDue
	if w.asked != nil || now.Sub(w.reviewed).Abs() >= reviewInterval {
		least, w.reviewed = reviewed, now
	} else if !w.stirred {
		return nil
	}
	for _, user := range slices.Sorted(maps.Keys(w.pairs)) {
		p := w.pairs[user]
		if why := max(p.due, least); why != notDue {
			cases = append(cases, &hearing{watch: w, asked: w.asked, pair: p, why: why, shown: p.subject.shown})
		}
		p.due = notDue
	}
	w.stirred = false
	return cases
}

// tell takes cases in which each watch's are together.
func (ws *watches) tell(cases []*hearing, now time.Time) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	var users []protocol.Presence
	for i, c := range cases {
		w := c.watch
		if w.pairs[c.shown.UserID] != c.pair {
			continue // the watch was replaced meanwhile
		}
		if c.err != nil {
			w.reviewed = now.Add(retryInterval - reviewInterval)
		}
		if c.settle() || c.asked != nil {
			users = append(users, c.pair.told)
		}
		if i+1 < len(cases) && cases[i+1].watch == w {
			continue
		}
		if c.asked != nil {
			w.answer(users)
		} else if len(users) > 0 {
			w.Send(&protocol.PresenceFrame{Header: protocol.Header{Type: protocol.TypePresence}, Users: users})
		}
		users = nil
	}
}

// settle reports whether the pair has something new to be told. One that could not be
// judged sees nothing new until its next review.
func (c *hearing) settle() bool {
	p, shown := c.pair, c.shown
	if p.visible = c.err == nil && c.verdict == visible; !p.visible {
		if c.why == moved {
			return false
		}
		shown = protocol.Presence{UserID: shown.UserID}
	}
	changed := differs(p.told, shown)
	p.told = shown
	return changed
}

// shed answers the requests that wait, so that they pin nothing on their edges. Their
// watches hold, and are told what they have missed once the load has passed.
func (ws *watches) shed() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for w := range ws.all {
		w.answer(nil)
	}
}

func (ws *watches) endAll() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for w := range ws.all {
		ws.set(w, nil)
	}
}
