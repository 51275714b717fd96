package uplink

import (
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// tableStream is no session's number.
const tableStream = 0

// coreLink is the edge's end of one link.
type coreLink struct {
	link.Core // its State is guarded by the uplink's mutex
	uplink    *Uplink
	local     bool // in the edge's own region
	nameHash  uint64

	// The uplink's mutex guards these.
	record   *coreRecord
	linkedAt uint64 // the table's version when the link came up
	known    uint64 // the version that the core has acknowledged on this link
	pulled   bool   // the core has asked for the table
	// metBefore is whether it then had one already, and so this link ends a break.
	metBefore bool

	// The reader owns these. The slices hold one batch.
	delivery   wire.Delivery
	deliveries []relay.Delivery
	audiences  []relay.SessionID
	settled    []settlement
}

func (u *Uplink) attach(core link.Core) link.Receiver {
	l := &coreLink{Core: core, uplink: u, local: core.Region == u.cfg.Link.Gossip.Self().Region, nameHash: xxhash.Sum64String(core.Name)}
	u.mu.Lock()
	defer u.mu.Unlock()
	l.record, l.linkedAt = u.recordOf(incarnation{core.Name, core.Incarnation}, core.Region), u.table.version
	l.record.linked = true
	u.links = append(u.links, l)
	u.routing++
	return l
}

func (l *coreLink) serving() bool { return l.State == protocol.NodeServing }

func (l *coreLink) knows(s *session) bool { return l.known >= s.openedAt }

func (l *coreLink) sendChanges(changes *wire.Changes) {
	l.Send(link.Route{Stream: tableStream}, wire.Kind_KIND_CHANGES, changes)
}

// Receive implements [link.Receiver].
func (l *coreLink) Receive(kind wire.Kind, body []byte) error {
	switch kind {
	case wire.Kind_KIND_DELIVERY:
		return l.gatherDelivery(body)
	case wire.Kind_KIND_SETTLED:
		var settled wire.Settled
		err := settled.UnmarshalVT(body)
		l.settled = append(l.settled, settlement{relay.SessionID(settled.Session), settled.Number})
		return err
	case wire.Kind_KIND_STATE:
		return decodeAndLock(l, body, l.onState)
	case wire.Kind_KIND_PULL:
		return decodeAndLock(l, body, l.onPull)
	case wire.Kind_KIND_KNOWN:
		return decodeAndLock(l, body, l.onKnown)
	case wire.Kind_KIND_SKIPPED:
		return decodeAndLock(l, body, l.onSkipped)
	case wire.Kind_KIND_DISMISSAL:
		return decodeAndLock(l, body, l.onDismissal)
	default:
		return nil
	}
}

func decodeAndLock[M any, P interface {
	*M
	UnmarshalVT([]byte) error
}](l *coreLink, body []byte, handle func(P)) error {
	message := P(new(M))
	if err := message.UnmarshalVT(body); err != nil {
		return err
	}
	l.uplink.mu.Lock()
	defer l.uplink.mu.Unlock()
	handle(message)
	return nil
}

func (l *coreLink) gatherDelivery(body []byte) error {
	// Frames is decoded into a slice of its own, which the edge keeps.
	l.delivery.Sessions, l.delivery.Frames, l.delivery.Traces = l.delivery.Sessions[:0], nil, nil
	if err := l.delivery.UnmarshalVT(body); err != nil {
		return err
	}
	start := len(l.audiences)
	for _, id := range l.delivery.Sessions {
		l.audiences = append(l.audiences, relay.SessionID(id))
	}
	l.deliveries = append(l.deliveries, relay.Delivery{Sessions: l.audiences[start:], Frames: l.delivery.Frames, Traces: l.delivery.Traces})
	return nil
}

// EndBatch implements [link.Receiver].
func (l *coreLink) EndBatch() {
	u := l.uplink
	if len(l.deliveries) > 0 {
		u.host.Deliver(l.deliveries)
		clear(l.deliveries)
		l.deliveries, l.audiences = l.deliveries[:0], l.audiences[:0]
	}
	if len(l.settled) > 0 {
		u.mu.Lock()
		defer u.mu.Unlock()
		for _, settled := range l.settled {
			u.settle(l, settled)
		}
		l.settled = l.settled[:0]
	}
}

// Dropped implements [link.Receiver].
func (l *coreLink) Dropped(cause error) {
	u := l.uplink
	u.mu.Lock()
	defer u.mu.Unlock()
	u.links = slices.DeleteFunc(u.links, func(other *coreLink) bool { return other == l })
	l.record.unlink(u.now, errors.Is(cause, link.ErrGoodbye))
	u.reroute(l)
	for s := range u.opening {
		u.releaseIfKnown(s)
	}
}

func (l *coreLink) onState(state *wire.State) {
	l.State = protocol.NodeState(state.State)
	l.uplink.reroute(l)
}

func (l *coreLink) onDismissal(dismissal *wire.Dismissal) {
	if s := l.uplink.table.sessions[relay.SessionID(dismissal.Session)]; s != nil {
		l.uplink.dismiss(s, dismissal.Reason.Err())
	}
}

func (l *coreLink) onPull(pull *wire.Pull) {
	if !l.pulled {
		l.pulled, l.metBefore = true, !pull.Whole
	}
	for _, part := range l.uplink.table.answer(pull) {
		l.sendChanges(part)
	}
}

// onKnown follows the link's first Skipped, which needs the record as the last link left it.
func (l *coreLink) onKnown(known *wire.Known) {
	u := l.uplink
	l.known, l.record.known = known.Version, known.Version
	for s := range u.opening {
		u.releaseIfKnown(s)
	}
	for s := range u.waiting {
		u.forward(s)
	}
}

func (l *coreLink) onSkipped(skipped *wire.Skipped) {
	u := l.uplink
	for _, id := range skipped.Sessions {
		if s := u.table.sessions[relay.SessionID(id)]; s != nil {
			u.resync(s)
		}
	}
	first := !l.record.resumed
	l.record.resumed = true
	u.resyncWhere(func(s *session) bool {
		switch {
		case !s.workspace.in(l.Region):
			return false
		case !first:
			return skipped.All
		case s.openedAt > l.linkedAt:
			return false // its Open waits for this core
		default:
			// The core cannot name a session that it had not heard of.
			return skipped.All || l.metBefore && s.openedAt > l.record.known
		}
	})
}
