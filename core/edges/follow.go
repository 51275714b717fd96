package edges

import (
	"context"
	"time"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// rememberFor is how long the Sessions of a vanished edge are kept, empty, in case
// it was only paused or cut off.
const rememberFor = 24 * time.Hour

// follow applies gossip. It also looks from time to time, for an edge that came and
// went without gossip ever listing it.
func (e *Edges) follow(ctx context.Context) {
	ticker := time.NewTicker(e.cfg.Silence)
	defer ticker.Stop()
	for {
		changed := e.cfg.Gossip.Changed()
		e.review()
		select {
		case <-changed:
		case <-ticker.C:
		case event := <-e.cfg.Gossip.Events():
			e.hear(event)
		case <-ctx.Done():
			return
		}
	}
}

func (e *Edges) review() {
	defer e.tables.Notify()
	for _, known := range e.all() {
		if node, _ := e.cfg.Gossip.Member(known.id.name); node.Incarnation == known.id.number {
			known.onListed(node.TableVersion)
		} else if known.onUnlisted() {
			e.expire(known)
		}
	}
}

func (e *Edges) expire(missing *edge) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if missing.missingSince.IsZero() {
		missing.missingSince = time.Now()
	} else if time.Since(missing.missingSince) > rememberFor {
		delete(e.edges, missing.id)
	}
}

func (e *Edges) hear(event gossip.Event) {
	var table wire.TableEvent
	if event.Name != wire.TableEventName || table.UnmarshalVT(event.Payload) != nil || table.Changes == nil {
		return
	}
	if from := e.find(incarnation{table.Edge, table.Incarnation}); from != nil {
		from.onGossip(table.Changes)
	}
}
