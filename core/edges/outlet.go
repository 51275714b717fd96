package edges

import (
	"maps"
	"slices"
	"sync"

	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol/relay"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

const (
	// maxExpressAudience is the most sessions that a delivery in the fast lane has.
	maxExpressAudience = 256
	// maxSkipped bounds the sessions named after a break. Past it, all are.
	maxSkipped = 1 << 16
	// tableStream carries Skipped and Known, which the edge needs in order.
	tableStream = 0
)

// replyRoute is that of a session's replies, and of the word that its frame is
// settled, which must not pass them.
func replyRoute(id relay.SessionID) link.Route { return link.Route{Stream: uint64(id)} }

func routeOf(delivery relay.Delivery) link.Route {
	if delivery.Stream == 0 && len(delivery.Sessions) == 1 {
		return replyRoute(delivery.Sessions[0])
	}
	return link.Route{Stream: delivery.Stream, Bulk: len(delivery.Sessions) > maxExpressAudience}
}

// outlet is the [relay.Host] of one incarnation, across all its links. It remembers
// the sessions for which a delivery may not have arrived. It never calls the core.
type outlet struct {
	mu   sync.Mutex
	conn *link.Conn // nil between links
	// resumed is whether the edge has been told, on conn, what was skipped.
	resumed    bool
	skipped    map[uint64]struct{}
	allSkipped bool

	// These are scratch.
	delivery wire.Delivery
	settled  wire.Settled
}

// Deliver implements [relay.Edge].
func (o *outlet) Deliver(deliveries []relay.Delivery) {
	o.mu.Lock()
	defer o.mu.Unlock()
	message := &o.delivery
	for _, delivery := range deliveries {
		if len(delivery.Sessions) == 0 || len(delivery.Frames) == 0 {
			continue
		}
		message.Sessions, message.Frames, message.Traces = message.Sessions[:0], delivery.Frames, delivery.Traces
		for _, id := range delivery.Sessions {
			message.Sessions = append(message.Sessions, uint64(id))
		}
		if o.conn == nil || !o.conn.Send(routeOf(delivery), wire.Kind_KIND_DELIVERY, message) {
			o.skip(message.Sessions, false)
		}
	}
	message.Frames, message.Traces = nil, nil
}

// Disconnect implements [relay.Host]. No later reply to the session passes it.
func (o *outlet) Disconnect(id relay.SessionID, reason error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.conn != nil {
		o.conn.Send(replyRoute(id), wire.Kind_KIND_DISMISSAL, &wire.Dismissal{Session: uint64(id), Reason: wire.NewFailure(reason)})
	}
}

// settle answers on the link that brought the frame. If that has dropped, the edge
// has already sent the frame again.
func (o *outlet) settle(conn *link.Conn, id relay.SessionID, number uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.settled.Session, o.settled.Number = uint64(id), number
	conn.Send(replyRoute(id), wire.Kind_KIND_SETTLED, &o.settled)
}

// skip is called with mu held.
func (o *outlet) skip(sessions []uint64, all bool) {
	if o.allSkipped = o.allSkipped || all; !o.allSkipped {
		if o.skipped == nil {
			o.skipped = make(map[uint64]struct{})
		}
		for _, id := range sessions {
			o.skipped[id] = struct{}{}
		}
	}
	if o.allSkipped || len(o.skipped) > maxSkipped {
		o.skipped, o.allSkipped = nil, true
	}
}

func (o *outlet) skipAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.skip(nil, true)
	if o.resumed {
		o.report()
	}
}

// resume tells the edge what was skipped before this link.
func (o *outlet) resume() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.resumed = true
	o.report()
}

// report is called with mu held, and a link.
func (o *outlet) report() {
	message := &wire.Skipped{Sessions: slices.Collect(maps.Keys(o.skipped)), All: o.allSkipped}
	if o.conn.Send(link.Route{Stream: tableStream}, wire.Kind_KIND_SKIPPED, message) {
		o.skipped, o.allSkipped = nil, false
	}
}

func (o *outlet) current() *link.Conn {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.conn
}

func (o *outlet) connect(conn *link.Conn) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.conn = conn
}

// disconnect counts as skipped all that the dropped link still held.
func (o *outlet) disconnect() {
	o.mu.Lock()
	defer o.mu.Unlock()
	err := o.conn.Unacknowledged(func(kind wire.Kind, body []byte) (err error) {
		switch kind {
		case wire.Kind_KIND_DELIVERY:
			o.delivery.Sessions, o.delivery.Traces = o.delivery.Sessions[:0], nil
			err = o.delivery.UnmarshalVT(body)
			o.skip(o.delivery.Sessions, false)
		case wire.Kind_KIND_SKIPPED:
			var skipped wire.Skipped
			err = skipped.UnmarshalVT(body)
			o.skip(skipped.Sessions, skipped.All)
		}
		return err
	})
	o.skip(nil, err != nil)
	o.conn, o.resumed, o.delivery.Frames = nil, false, nil
}
