package uplink

import (
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

const (
	// keptChanges is the least that a core may be behind and still get only the
	// difference. Up to twice as many are kept.
	keptChanges = 8192
	// changesPerMessage keeps each part of a large table small.
	changesPerMessage = 2048
)

// table is the edge's sessions, and the latest changes that led to them.
type table struct {
	sessions map[relay.SessionID]*session
	version  uint64
	recent   []*wire.Change // the last made version
}

func (t *table) add(s *session) {
	t.sessions[s.ID] = s
	t.record(s.opening())
	s.openedAt = t.version
}

func (t *table) remove(s *session) {
	delete(t.sessions, s.ID)
	t.record(&wire.Change{Session: uint64(s.ID)})
}

func (t *table) record(change *wire.Change) {
	if len(t.recent) == 2*keptChanges {
		t.recent = slices.Clone(t.recent[keptChanges:])
	}
	t.recent = append(t.recent, change)
	t.version++
}

// latest returns the last n changes, which must be kept.
func (t *table) latest(n int) *wire.Changes {
	return &wire.Changes{After: t.version - uint64(n), Changes: t.recent[len(t.recent)-n:]}
}

// answer returns the parts of the answer to a pull, of which there is at least one.
func (t *table) answer(pull *wire.Pull) []*wire.Changes {
	rest := &wire.Changes{Whole: true, After: t.version}
	if behind := t.version - pull.After; !pull.Whole && behind <= uint64(len(t.recent)) {
		rest = t.latest(int(behind))
	} else {
		for _, s := range t.sessions {
			rest.Changes = append(rest.Changes, s.opening())
		}
	}
	var parts []*wire.Changes
	for len(rest.Changes) > changesPerMessage {
		parts = append(parts, &wire.Changes{Whole: rest.Whole, After: rest.After, Changes: rest.Changes[:changesPerMessage]})
		if rest.Changes = rest.Changes[changesPerMessage:]; !rest.Whole {
			rest.After += changesPerMessage
		}
	}
	rest.EndsPull = true
	return append(parts, rest)
}

// gossiper puts the table in gossip, one turn at a time.
type gossiper struct {
	uplink    *Uplink
	self      gossip.Node
	published uint64
}

func (u *Uplink) newGossiper() *gossiper { return &gossiper{uplink: u, self: u.cfg.Link.Gossip.Self()} }

// gossipTurn is this edge's share of the cluster's budget.
func (u *Uplink) gossipTurn() time.Duration {
	edges := 0
	for _, node := range u.cfg.Link.Gossip.Members() {
		if node.Role == protocol.NodeEdge {
			edges++
		}
	}
	return u.cfg.GossipInterval * time.Duration(max(edges, 1))
}

// publish sends as many of the latest changes as fit in one event. A core that
// lacks the earlier ones sees the gap, and pulls.
func (g *gossiper) publish() {
	u := g.uplink
	u.mu.Lock()
	version, sessions := u.table.version, len(u.table.sessions)
	event := &wire.TableEvent{Edge: g.self.Name, Incarnation: g.self.Incarnation, Changes: u.table.latest(0)}
	for n := 1; uint64(n) <= version-g.published; n++ {
		fitting := event.Changes
		if event.Changes = u.table.latest(n); len(wire.TableEventName)+event.SizeVT() > gossip.MaxEventBytes {
			event.Changes = fitting
			break
		}
	}
	u.mu.Unlock()
	if version == g.published {
		return
	}
	g.published = version
	cluster := u.cfg.Link.Gossip
	if err := cluster.Broadcast(gossip.Event{Name: wire.TableEventName, Payload: wire.Marshal(event)}); err != nil {
		u.cfg.Link.Logger.Warn("cannot gossip changes to the table of sessions", "error", err)
	}
	cluster.Update(func(self *gossip.Node) { self.TableVersion, self.Sessions = version, sessions })
}
