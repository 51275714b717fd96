package presence

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// Grain is how long after noting a user a caller may leave out their further activity.
	Grain = 100 * time.Millisecond
	// shareInterval is how often the shared board hears of a user who stays active.
	shareInterval = 3 * time.Second
	// wakeAfter is the silence after which a sighting is told at once. After a shorter
	// one, it reaches the shared board before a watcher takes the user for gone.
	wakeAfter = protocol.OnlineFor - shareInterval - 2*time.Second
	// wakePause gathers the users who wake together.
	wakePause = 20 * time.Millisecond
	// storeInterval is how much of last seen can be lost with a core and its Redis.
	storeInterval = time.Minute
)

// backlog is the latest sighting of each user that has yet to be written somewhere.
// Overflow: past maxUsers, a new user is left out until they are next active.
type backlog struct {
	flushing    sync.Mutex // held through a flush, and taken before mu
	mu          sync.Mutex
	byWorkspace map[string]Sightings
	size        int
}

func (b *backlog) add(id people.ID, at protocol.TS) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before, listed := b.byWorkspace[id.Workspace][id.User]
	if !listed {
		if b.size == maxUsers {
			return
		}
		b.size++
	}
	if b.byWorkspace == nil {
		b.byWorkspace = make(map[string]Sightings)
	}
	if b.byWorkspace[id.Workspace] == nil {
		b.byWorkspace[id.Workspace] = make(Sightings)
	}
	b.byWorkspace[id.Workspace][id.User] = max(before, at)
}

// flush empties the backlog into write, and keeps what that fails to take.
func (b *backlog) flush(ctx context.Context, write func(context.Context, news) error) {
	b.flushing.Lock()
	defer b.flushing.Unlock()
	b.mu.Lock()
	var batches []news
	for workspace, seen := range b.byWorkspace {
		for user, at := range seen {
			if last := len(batches) - 1; last < 0 || batches[last].Workspace != workspace || len(batches[last].Seen) == usersPerCall {
				batches = append(batches, news{workspace, make(Sightings)})
			}
			batches[len(batches)-1].Seen[user] = at
		}
	}
	b.byWorkspace, b.size = nil, 0
	b.mu.Unlock()
	for _, batch := range batches {
		if ctx.Err() != nil || write(ctx, batch) != nil {
			for user, at := range batch.Seen {
				b.add(people.ID{Workspace: batch.Workspace, User: user}, at)
			}
		}
	}
}

// IsActivity reports whether a frame, or the body of a receipt, is the user's doing.
func IsActivity(request []byte) bool {
	var signs struct {
		Background bool                   `json:"background"`
		Status     protocol.ReceiptStatus `json:"status"`
	}
	return protocol.Unmarshal(request, &signs) == nil && !signs.Background && signs.Status != protocol.StatusDelivered
}

// Note records that a user did something. It does no I/O.
func (t *Tracker) Note(id people.ID, now time.Time) {
	at := protocol.TSOf(now)
	t.unstored.add(id, at)
	if before := t.own.raise(id, at); now.Sub(before.Time()) < wakeAfter {
		t.unshared.add(id, at)
		return
	}
	t.woken.add(id, at)
	t.wake.ring()
}

func (t *Tracker) keepSharing(ctx context.Context) {
	due := time.NewTicker(shareInterval)
	defer due.Stop()
	for rest(ctx, wakePause) {
		ticked := false
		select {
		case <-t.wake:
		case <-due.C:
			ticked = true
		case <-ctx.Done():
		}
		if t.shedding() {
			continue
		}
		t.woken.flush(ctx, t.announce)
		if ticked {
			t.unshared.flush(ctx, t.share)
		}
	}
}

// announce shares sightings, and tells every core's watchers of them.
func (t *Tracker) announce(ctx context.Context, woken news) error {
	if t.share(ctx, woken) != nil {
		for user, at := range woken.Seen {
			t.unshared.add(people.ID{Workspace: woken.Workspace, User: user}, at)
		}
	}
	_, err := t.everywhere(ctx, wokenCall, woken)
	return err
}

func (t *Tracker) keepStoring(ctx context.Context) {
	for rest(ctx, storeInterval) {
		if !t.shedding() {
			t.unstored.flush(ctx, t.store)
		}
	}
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	t.unstored.flush(last, t.store)
}

// store makes no synced write.
func (t *Tracker) store(ctx context.Context, batch news) error {
	_, err := chat.Each(ctx, slices.Collect(maps.Keys(batch.Seen)), func(ctx context.Context, user string) (none struct{}, _ error) {
		id := people.ID{Workspace: batch.Workspace, User: user}
		// Another core may have seen the user later.
		if before, err := t.stored(ctx, id); err != nil || before >= batch.Seen[user] {
			return none, err
		}
		value, err := people.Encode(batch.Seen[user])
		if err != nil {
			return none, err
		}
		return none, t.Chat.Backend.Put(ctx, id.Record(seenRecord), value)
	})
	return err
}
