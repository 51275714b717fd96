// Package relay is all that an edge and a core know of each other.
//
// Invariant: nothing crosses but plain values, and neither side keeps a pointer
// into the other, so a network link can stand between the two interfaces.
package relay

import (
	"context"
	"net/http"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// RegionHeader names, on a core's refusal of a file's route, the region whose cores
// can answer. The core has read none of the body, so the edge asks there instead.
const RegionHeader = "Dunlin-Region"

// SessionID numbers a signed-in connection within its edge. A number is never
// reused, so a late frame cannot reach another user.
type SessionID uint64

// Session announces a signed-in connection.
type Session struct {
	ID SessionID
	// Bearer is that of the token that opened it.
	protocol.Bearer
	Hello
	Opened protocol.TS
	// Address is the client's, for the audit log. A member's session has none, which keeps
	// every core's table small.
	Address string
}

// Applicant asks to open a session, or to keep one open with a new token. One with no
// user asks only about the workspace.
type Applicant struct {
	protocol.Bearer
	// Hello is nil unless the session is a new one.
	Hello *Hello
}

// Hello is what a core needs of a connection's first frame, beyond its token.
type Hello struct {
	Device     string
	Background bool
}

// Frame is a client's frame from an edge that may send it again, perhaps to another
// core, until it is settled.
type Frame struct {
	Bytes []byte
	// Key is unique to the frame in the cluster, and the same each time.
	Key string
	// Again says that a core may already have acted on it.
	Again bool
	// Trace is a W3C traceparent if the frame is traced, and otherwise empty.
	Trace string
	// Settled must be called exactly once, from any goroutine, after the frame's
	// replies were handed to Deliver.
	Settled func()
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
	// Traces has a W3C traceparent for each traced command that the frames came of.
	Traces []string
}

// Edge is what a core calls.
type Edge interface {
	// Deliver queues each delivery for its sessions, in order, and never waits for
	// a client. It keeps neither the slice nor any Sessions. A session that has no
	// room for a delivery is closed, so an open one has missed nothing.
	Deliver(deliveries []Delivery)
}

// Host is an Edge that can also be asked to end a session.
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
	// Renew returns nil if an open session may go on with a new token. It is about
	// no one session, so it may be called at any time.
	Renew(ctx context.Context, bearer protocol.Bearer) error
	// Frame hands over one client frame, unparsed and without its newline. It never
	// waits for storage and does not keep the slice. Any reply comes as a Delivery.
	Frame(session SessionID, frame []byte)
	// Close forgets an open session.
	Close(session SessionID)
	// ServeREST answers a REST call. The edge has checked the caller's token; caller
	// is the zero Bearer on a route that needs none.
	ServeREST(w http.ResponseWriter, r *http.Request, caller protocol.Bearer)
	// Ready returns nil if the core can take writes, and otherwise the reason.
	Ready() error
}

// TracedLink is a Link that can pass on a trace.
type TracedLink interface {
	// TracedFrame is Frame, with the Trace of a [Frame].
	TracedFrame(session SessionID, frame []byte, trace string)
}

// Connector links an edge to the cores that serve it.
type Connector interface {
	Connect(edge Host) Link
}

// Neighbour is a Connector whose core shares the edge's processors, and so must take on
// less when the edge cannot keep up with its connections.
type Neighbour interface {
	// InputWaited is told, often, how long a connection's input waits to be read.
	InputWaited(wait time.Duration)
	// Wrote is told of each stretch of time that a busy edge spends writing to connections.
	Wrote(busy time.Duration)
}
