package presence

import (
	"context"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/protocol"
)

// Sightings is when some users of one workspace were last active.
type Sightings map[string]protocol.TS

// Board holds when users were last active. It may forget anyone at any time.
type Board interface {
	// Raise records sightings. One that is earlier than what the board has changes nothing.
	Raise(ctx context.Context, workspace string, seen Sightings) error
	// Read returns the sightings that it has of these users.
	Read(ctx context.Context, workspace string, users []string) (Sightings, error)
	// Forget removes a user's sighting.
	Forget(ctx context.Context, id people.ID) error
}

// maxUsers bounds the users in a memory, and those that wait to be written anywhere.
const maxUsers = 1 << 18

// memory is a [Board] of those who were active most lately.
type memory struct {
	mu   sync.Mutex
	seen *simplelru.LRU[people.ID, protocol.TS]
}

func newMemory() *memory {
	seen, _ := simplelru.NewLRU[people.ID, protocol.TS](maxUsers, nil) // it fails only for a size below one
	return &memory{seen: seen}
}

// raise returns what the board had before.
func (m *memory) raise(id people.ID, at protocol.TS) protocol.TS {
	m.mu.Lock()
	defer m.mu.Unlock()
	before, _ := m.seen.Peek(id)
	m.seen.Add(id, max(before, at))
	return before
}

// Raise implements [Board].
func (m *memory) Raise(_ context.Context, workspace string, seen Sightings) error {
	for user, at := range seen {
		m.raise(people.ID{Workspace: workspace, User: user}, at)
	}
	return nil
}

// Read implements [Board].
func (m *memory) Read(_ context.Context, workspace string, users []string) (Sightings, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found := make(Sightings)
	for _, user := range users {
		if at, ok := m.seen.Peek(people.ID{Workspace: workspace, User: user}); ok {
			found[user] = at
		}
	}
	return found, nil
}

// merge keeps the later of each user's two sightings.
func (s Sightings) merge(other Sightings) {
	for user, at := range other {
		s[user] = max(s[user], at)
	}
}
