package presence

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// roundInterval is how late a watcher can hear that a user has gone offline, and
	// how often one connection's watch is answered at most.
	roundInterval = 250 * time.Millisecond
	// roundPause gathers the work of a round.
	roundPause = 50 * time.Millisecond
	// pairsPerRound bounds the memory and the length of a round. The rest wait for the next.
	pairsPerRound = 1 << 14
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
		_, _ = chat.Each(ctx, t.watches.toRead(now), func(ctx context.Context, r reading) (none struct{}, _ error) {
			t.read(ctx, r, now)
			return none, nil
		})
		t.judgeAll(ctx, t.watches.toJudge(now), now)
	}
}

func (t *Tracker) judgeAll(ctx context.Context, hearings []*hearing, now time.Time) {
	ctx, cancel := context.WithTimeout(ctx, 2*callTimeout)
	defer cancel()
	q := t.newInquiry()
	_, _ = chat.Each(ctx, hearings, func(ctx context.Context, h *hearing) (none struct{}, _ error) {
		caller := channel.Caller{Identity: h.watch.Viewer, Settings: h.watch.Workspace.Settings()}
		for i := range h.cases {
			verdict, err := q.judge(ctx, caller, h.cases[i].shown.UserID)
			h.cases[i].visible, h.failed = err == nil && verdict == visible, h.failed || err != nil
		}
		t.watches.tell(h, now)
		return none, nil
	})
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

// hearing is the pairs of one watch that are being judged.
type hearing struct {
	watch *Watch
	// asked is the request that it answers, or nil.
	asked  *request
	cases  []pairCase
	failed bool
}

// pairCase is a pair with what it would be told.
type pairCase struct {
	pair    *pair
	why     urgency
	shown   protocol.Presence
	visible bool
}

// differs ignores the time of someone online, which is always about now.
func differs(a, b protocol.Presence) bool { return a != b && (!a.Online || !b.Online) }

func (ws *watches) toJudge(now time.Time) (hearings []*hearing) {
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
	room := pairsPerRound
	for w := range ws.all {
		if h := w.toJudge(now); h != nil {
			hearings, room = append(hearings, h), room-len(h.cases)
		}
		if room <= 0 {
			ws.work.ring()
			break
		}
	}
	return hearings
}

// toJudge returns nil if there is nothing to judge yet.
func (w *Watch) toJudge(now time.Time) *hearing {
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
	h := &hearing{watch: w, asked: w.asked}
	for _, p := range w.pairs {
		if why := max(p.due, least); why != notDue {
			h.cases = append(h.cases, pairCase{pair: p, why: why, shown: p.subject.shown})
		}
		p.due = notDue
	}
	w.stirred = false
	return h
}

func (ws *watches) tell(h *hearing, now time.Time) {
	slices.SortFunc(h.cases, func(a, b pairCase) int { return cmp.Compare(a.shown.UserID, b.shown.UserID) })
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := h.watch
	var users []protocol.Presence
	for _, c := range h.cases {
		if w.pairs[c.shown.UserID] != c.pair {
			return // the watch was replaced meanwhile
		}
		if c.settle() || h.asked != nil {
			users = append(users, c.pair.told)
		}
	}
	if h.failed {
		w.reviewed = now.Add(retryInterval - reviewInterval)
	}
	if h.asked != nil {
		w.answer(users)
	} else if len(users) > 0 {
		w.Send(&protocol.PresenceFrame{Header: protocol.Header{Type: protocol.TypePresence}, Users: users})
	}
}

// settle reports whether the pair has something new to be told.
func (c pairCase) settle() bool {
	p, shown := c.pair, c.shown
	if p.visible = c.visible; !p.visible {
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
