package protocol

import (
	"bytes"
	"cmp"
)

// ConnectPath is where both transports connect.
const ConnectPath = "/connect"

// FrameType is the type field of a frame.
type FrameType string

// Frames that a client sends.
const (
	TypeHello   FrameType = "hello"   // [HelloFrame], answered by ready
	TypeRefresh FrameType = "refresh" // [RefreshFrame], answered by ack
	TypeSend    FrameType = "send"    // [SendFrame], answered by ack
	TypeSync    FrameType = "sync"    // [SyncFrame], answered by events and synced
	TypePing    FrameType = "ping"    // a bare [Header], answered by pong
)

// TypeReceipt goes both ways: a [ReceiptFrame] from a client, answered by ack if
// it has an id, and a [ReceiptNotice] from the server.
const TypeReceipt FrameType = "receipt"

// Frames that a server sends, beside events.
const (
	TypeReady  FrameType = "ready"  // [ReadyFrame]
	TypeAck    FrameType = "ack"    // [AckFrame]
	TypeError  FrameType = "error"  // [ErrorFrame]
	TypeSynced FrameType = "synced" // [SyncedFrame]
	TypeResync FrameType = "resync" // a bare [Header]: events may have been missed, so sync
	TypePong   FrameType = "pong"   // a bare [Header]
)

// Header is what every frame but an event starts with.
type Header struct {
	Type FrameType `json:"type"`
	// ID is chosen by the client, and repeated in the reply.
	ID *int64 `json:"id,omitzero"`
	// Background marks a frame as the app's doing rather than the user's.
	Background bool `json:"background,omitzero"`
}

// TypeOf returns a frame's type, or "" if it has none. It need not read the whole
// frame, so a type does not prove that the rest is well formed.
func TypeOf(frame []byte) FrameType {
	if rest, ok := bytes.CutPrefix(frame, []byte(`{"type":"`)); ok {
		if end := bytes.IndexAny(rest, `"\`); end >= 0 && rest[end] == '"' {
			return FrameType(rest[:end])
		}
	}
	return HeaderOf(frame).Type
}

// HeaderOf returns as much of a frame's header as can be read, so that an error
// about a malformed frame can still carry its id.
func HeaderOf(frame []byte) Header {
	var fields struct {
		Type FrameType `json:"type"`
		ID   RawJSON   `json:"id"`
	}
	_ = Unmarshal(frame, &fields) // fields before the fault are kept
	header := Header{Type: fields.Type}
	if Unmarshal(fields.ID, &header.ID) != nil {
		header.ID = nil
	}
	return header
}

// HelloFrame signs a connection in. It must be the first frame.
type HelloFrame struct {
	Header
	Token  string `json:"token"`
	Device string `json:"device,omitzero"`
}

// Validate checks all but the token.
func (f *HelloFrame) Validate() error {
	if f.Device == "" {
		return nil
	}
	return CheckID("device", f.Device)
}

// ReadyFrame answers hello. From here on the connection gets every new event of
// its user's channels.
type ReadyFrame struct {
	Header
	UserID    string `json:"user_id"`
	Workspace string `json:"workspace"`
	// Epoch changes when history may have gone back, as after a restore. A client
	// that sees a new one drops its cursors and cached events.
	Epoch string `json:"epoch"`
	// ExpiresInMS is how long the token lasts, so that a client with a wrong clock
	// can still refresh in time.
	ExpiresInMS int64 `json:"expires_in_ms"`
}

// RefreshFrame replaces a live connection's token with a later one for the same
// user, workspace and role.
type RefreshFrame struct {
	Header
	Token string `json:"token"`
}

// SendFrame posts a message.
type SendFrame struct {
	Header
	SendRequest
}

// AckFrame says that a request took effect. It names the stored message for a
// send, and gives the new token's lifetime for a refresh.
type AckFrame struct {
	Header
	ChannelID   string `json:"channel_id,omitzero"`
	Seq         uint64 `json:"seq,omitzero"`
	TS          TS     `json:"ts,omitzero"`
	ExpiresInMS int64  `json:"expires_in_ms,omitzero"`
}

// ErrorFrame refuses a request, or gives the reason for a close.
type ErrorFrame struct {
	Header
	Error
	// CloseCode is set on a connection's last frame. It travels here because a
	// WebTransport close does not reliably carry a code to a browser.
	CloseCode CloseCode `json:"close_code,omitzero"`
}

// NewErrorFrame returns the frame that refuses the request with this id.
func NewErrorFrame(id *int64, err error) *ErrorFrame {
	frame := &ErrorFrame{Header: Header{Type: TypeError, ID: id}, Error: *AsError(err)}
	frame.Status = 0
	return frame
}

// NewCloseFrame returns the last frame of a connection that ends because of err.
func NewCloseFrame(err error) *ErrorFrame {
	frame := NewErrorFrame(nil, err)
	frame.CloseCode = cmp.Or(frame.Code.Info().Close, CodeInternal.Info().Close)
	return frame
}
