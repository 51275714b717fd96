package presence

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/protocol"
)

const forgetCall = "presence.forget" // a people.ID, to every core

// Forget removes every sighting of a user so far: from each core, the shared boards and the store.
func (t *Tracker) Forget(ctx context.Context, id people.ID) error {
	body, err := protocol.Marshal(id)
	if err != nil {
		return err
	}
	for _, answer := range t.Peers.Everywhere(ctx, forgetCall, body) {
		if answer.Err != nil {
			return answer.Err
		}
	}
	return t.Chat.Backend.Put(ctx, id.Record(seenRecord), nil)
}

func (t *Tracker) forgetHere(ctx context.Context, id people.ID) (Sightings, error) {
	for _, waiting := range [...]*backlog{&t.woken, &t.unshared, &t.unstored} {
		waiting.forget(id)
	}
	_ = t.own.Forget(ctx, id) // a memory cannot fail
	if t.Shared == nil {
		return nil, nil
	}
	return nil, t.Shared.Forget(ctx, id)
}

// forget waits for a flush that is under way, which may be writing the user.
func (b *backlog) forget(id people.ID) {
	b.flushing.Lock()
	defer b.flushing.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, listed := b.byWorkspace[id.Workspace][id.User]; listed {
		delete(b.byWorkspace[id.Workspace], id.User)
		b.size--
	}
}

// Forget implements [Board].
func (m *memory) Forget(_ context.Context, id people.ID) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen.Remove(id)
	return nil
}

// Forget implements [Board].
func (r Redis) Forget(ctx context.Context, id people.ID) error {
	return r.pipeline(ctx, []string{id.User}, func(ctx context.Context, pipe redis.Pipeliner, user string) {
		pipe.Del(ctx, r.key(id.Workspace, user))
	})
}
