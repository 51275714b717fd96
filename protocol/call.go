package protocol

// The frames that carry a REST call over the socket.
const (
	TypeCall   FrameType = "call"   // [CallFrame], answered by result
	TypeResult FrameType = "result" // [ResultFrame]
)

const (
	// MaxCallsInFlight bounds one connection's calls that have no answer yet.
	MaxCallsInFlight = 16
	// MaxResultBytes bounds a result's body, so that its frame is under MaxFrameBytes.
	MaxResultBytes = MaxFrameBytes - 1<<10
)

// CallFrame calls a REST route that takes and gives JSON. A refusal comes as an
// [ErrorFrame] that has its status.
type CallFrame struct {
	Header
	Method string `json:"method"`
	// Path is escaped as in a URL, and has the query.
	Path string  `json:"path"`
	Body RawJSON `json:"body,omitzero"`
}

// ResultFrame is the answer to a call that succeeded.
type ResultFrame struct {
	Header
	Status int     `json:"status"`
	Body   RawJSON `json:"body"`
}
