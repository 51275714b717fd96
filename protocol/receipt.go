package protocol

import "cmp"

// ReceiptStatus names one of a member's two cursors. Read implies delivered.
type ReceiptStatus string

// The statuses of a receipt.
const (
	StatusDelivered ReceiptStatus = "delivered"
	StatusRead      ReceiptStatus = "read"
)

// ReceiptRequest raises the caller's cursor in a channel. One at or below the
// cursor succeeds and changes nothing.
type ReceiptRequest struct {
	Seq    uint64        `json:"seq"`
	Status ReceiptStatus `json:"status" enum:"delivered,read"`
	Device string        `json:"device,omitzero" doc:"In a temporary channel, which device has the messages. On the socket it is that of hello."`
}

// Validate checks the status.
func (r *ReceiptRequest) Validate() error {
	if r.Status != StatusDelivered && r.Status != StatusRead {
		return Errorf(CodeInvalidArgument, "status %.40q is not delivered or read", r.Status)
	}
	if r.Device != "" {
		return CheckID("device", r.Device)
	}
	return nil
}

// Receipt is where one member's cursor stands.
type Receipt struct {
	ChannelID string        `json:"channel_id"`
	Seq       uint64        `json:"seq"`
	Status    ReceiptStatus `json:"status" enum:"delivered,read"`
	UserID    string        `json:"user_id"`
}

// ReceiptFrame is a [ReceiptRequest] on the socket.
type ReceiptFrame struct {
	Header
	ChannelID string `json:"channel_id"`
	ReceiptRequest
}

// Validate checks the channel's id and the status.
func (f *ReceiptFrame) Validate() error {
	return cmp.Or(CheckChannelID("channel_id", f.ChannelID), f.ReceiptRequest.Validate())
}

// ReceiptNotice tells that a cursor moved: to every member in a DM or group, and
// elsewhere only to the reader's own devices. It is not an event.
type ReceiptNotice struct {
	Header
	Receipt
}
