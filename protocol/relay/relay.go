// Package relay is all that an edge and a core know of each other.
//
// Invariant: nothing crosses but plain values, and neither side keeps a pointer
// into the other, so a network link can stand between the two interfaces.
package relay

import (
	"context"
	"net/http"

	"github.com/dunlin-im/dunlin/protocol"
)

// RegionHeader, on a core's refusal of a file's route, names the region whose cores
// can answer. The core has read none of the body, so the edge asks there instead.
const RegionHeader = "Dunlin-Region"

// SessionID numbers a signed-in connection within its edge. A number is never
// reused, so a late frame cannot reach another user.
type SessionID uint64

// Session announces a signed-in connection.
type Session struct {
	ID       SessionID
	Identity protocol.Identity
	Device   string
}

// Delivery is one copy of some frames for any number of an edge's sessions.
type Delivery struct {
	// Sessions get the frames. Any that have closed are skipped.
	Sessions []SessionID
	// Frames is whole frames, each ending in a newline. The edge keeps the slice
	// and shares it between sessions, so nobody may change it afterwards.
	Frames []byte
	// Stream is the same for all deliveries about one channel, and zero for replies.
	// A link may let a delivery pass those of other streams, never of its own.
	// The replies to one session are a stream apart from those to another.
	Stream uint64
}

// Edge is what a core calls.
type Edge interface {
	// Deliver queues each delivery for its sessions, in order, and never waits for
	// a client. It keeps neither the slice nor any Sessions. A session that has no
	// room for a delivery is closed, so an open one has missed nothing.
	Deliver(deliveries []Delivery)
}

// Host is an Edge that its link can also ask to end a session. A link across a
// network needs that for a session that it can no longer serve.
type Host interface {
	Edge
	// Disconnect starts to close a session, and tells its client the reason. It
	// neither waits nor calls the link; [Link.Close] follows later as usual.
	Disconnect(session SessionID, reason error)
}

// Link is what an edge calls. Calls about one session come one at a time, in order.
type Link interface {
	// Open returns once the session will get every later event of its user's
	// channels. Deliveries for it can arrive before Open returns. After an error
	// the session is not open.
	Open(ctx context.Context, session Session) (epoch string, err error)
	// Frame hands over one client frame, unparsed and without its newline. It never
	// waits for storage and does not keep the slice. Any reply comes as a Delivery.
	Frame(session SessionID, frame []byte)
	// Close forgets an open session.
	Close(session SessionID)
	// ServeREST answers a REST call. The edge has checked the caller's token; caller
	// is the zero Identity on a route that needs none.
	ServeREST(w http.ResponseWriter, r *http.Request, caller protocol.Identity)
	// Ready returns nil if the core can take writes, and otherwise the reason.
	Ready() error
}

// Connector links an edge to the cores that serve it.
type Connector interface {
	Connect(edge Edge) Link
}
