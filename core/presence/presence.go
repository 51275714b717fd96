// Package presence knows who is online and when each user was last seen, from their own
// activity, and tells those who may know.
//
// A sighting goes into the memory of the core that saw it, within seconds to the board
// that the cores of the workspace's home share, and now and then to the store. Whatever
// that board cannot answer, the cores' memories do.
//
// Invariant: a member's right to see a sighting is checked after the sighting is read,
// so nothing that happened after a removal or a block is shown.
package presence

import (
	"context"
	"log/slog"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	seenRecord = "seen"
	// callTimeout bounds each wait for Redis, another core or the store.
	callTimeout = 3 * time.Second
)

// Config is what a [Tracker] needs.
type Config struct {
	// Shared is the board of this core's region, or nil if it has none.
	Shared Board
	// Chat has the clock, the store and each user's channels.
	Chat       *chat.Service
	People     *people.Service
	Workspaces *workspace.Workspaces
	Peers      peers.Peers
	Load       *overload.Gauge
	Logger     *slog.Logger
}

// Tracker is one core's part in presence.
type Tracker struct {
	Config
	own *memory
	// woken are the sightings that a watcher may be waiting for. unshared have yet to
	// reach the shared board, and unstored the store.
	woken, unshared, unstored backlog
	wake                      bell
	watches                   watches
}

// New returns a tracker. Its [Tracker.Tasks] must run beside it.
func New(config Config) *Tracker {
	t := &Tracker{Config: config, own: newMemory(), wake: make(bell, 1)}
	t.watches = watches{all: make(map[*Watch]struct{}), subjects: make(map[people.ID]*subject), work: make(bell, 1)}
	t.handleCalls()
	return t
}

// Tasks returns what must run for as long as the core does.
func (t *Tracker) Tasks() []func(context.Context) {
	return []func(context.Context){t.keepSharing, t.keepStoring, t.keepWatching}
}

func (t *Tracker) shedding() bool { return t.Load.Sheds(overload.Presence) }

func isOnline(seen protocol.TS, now time.Time) bool {
	return now.Sub(seen.Time()).Abs() < protocol.OnlineFor
}

// Of returns a user's presence as the caller may see it.
func (t *Tracker) Of(ctx context.Context, c channel.Caller, user string) (*protocol.Presence, error) {
	if err := protocol.CheckID("the user's id", user); err != nil {
		return nil, err
	}
	if t.shedding() {
		return nil, overload.Refusal()
	}
	seen, err := t.lastSeen(ctx, c.Workspace, []string{user})
	if err != nil {
		return nil, err
	}
	presence := protocol.Presence{UserID: user}
	switch verdict, err := t.newInquiry().judge(ctx, c, user); {
	case err != nil:
		return nil, err
	case verdict == barred:
		return nil, protocol.Errorf(protocol.CodeForbidden, "this workspace's settings do not let members see presence")
	case verdict == stranger:
		return nil, protocol.Errorf(protocol.CodeForbidden, "you share no channel with %q", user)
	case verdict == visible:
		presence.Online, presence.LastSeen = isOnline(seen[user], t.Chat.Now()), seen[user]
	}
	return &presence, nil
}

// Online reports which of these users are online, whatever they hide.
func (t *Tracker) Online(ctx context.Context, workspace string, users []string) (map[string]bool, error) {
	seen, err := t.recent(ctx, workspace, users)
	online, now := make(map[string]bool), t.Chat.Now()
	for user, at := range seen {
		if isOnline(at, now) {
			online[user] = true
		}
	}
	return online, err
}

// lastSeen is recent, with what the store has of those who are not online.
func (t *Tracker) lastSeen(ctx context.Context, workspace string, users []string) (Sightings, error) {
	seen, err := t.recent(ctx, workspace, users)
	if err != nil {
		return nil, err
	}
	now := t.Chat.Now()
	latest, err := chat.Each(ctx, users, func(ctx context.Context, user string) (protocol.TS, error) {
		if isOnline(seen[user], now) {
			return 0, nil
		}
		return t.stored(ctx, people.ID{Workspace: workspace, User: user})
	})
	for i, user := range users {
		seen[user] = max(seen[user], latest[i])
	}
	return seen, err
}

func (t *Tracker) stored(ctx context.Context, id people.ID) (protocol.TS, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return people.Read[protocol.TS](ctx, t.Chat.Backend, id.Record(seenRecord))
}

// bell wakes one goroutine. Rings that it has not yet heard merge into one.
type bell chan struct{}

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// rest reports whether ctx is still live after d.
func rest(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
