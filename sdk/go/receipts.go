package dunlin

import (
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxWaitingReceipts allows both cursors of as many channels as one sync may name.
	maxWaitingReceipts = 2 * protocol.MaxSyncCursors
	receiptWindow      = 32
)

// receiptBox holds the receipts that the server has yet to acknowledge: the highest
// for each cursor, with one frame for each on the wire. It uses no clock, lock or
// socket.
type receiptBox struct {
	waiting   map[receiptKey]*waitingReceipt
	flying    map[int64]*waitingReceipt // by frame id
	notBefore time.Time
}

type waitingReceipt struct {
	key receiptKey
	seq uint64
	// written is the seq on the wire, or zero.
	written uint64
}

func newReceiptBox() *receiptBox {
	return &receiptBox{waiting: map[receiptKey]*waitingReceipt{}, flying: map[int64]*waitingReceipt{}}
}

// add reports whether there was room for the receipt.
func (b *receiptBox) add(receipt protocol.Receipt) bool {
	key := keyOf(receipt)
	switch waiting := b.waiting[key]; {
	case waiting != nil:
		waiting.seq = max(waiting.seq, receipt.Seq)
	case len(b.waiting) >= maxWaitingReceipts:
		return false
	case receipt.Seq > 0:
		b.waiting[key] = &waitingReceipt{key: key, seq: receipt.Seq}
	}
	return true
}

// due returns the frames to write now, and when to ask again, if ever.
func (b *receiptBox) due(now time.Time, ids *frameIDs) (frames []*protocol.ReceiptFrame, wake time.Time) {
	if now.Before(b.notBefore) {
		return nil, b.notBefore
	}
	for key, waiting := range b.waiting {
		if len(b.flying) >= receiptWindow {
			break
		}
		if waiting.written != 0 {
			continue
		}
		frame := &protocol.ReceiptFrame{
			Header:         ids.header(protocol.TypeReceipt),
			ChannelID:      key.channelID,
			ReceiptRequest: protocol.ReceiptRequest{Seq: waiting.seq, Status: key.status},
		}
		frame.Background = key.status == protocol.StatusDelivered
		waiting.written = waiting.seq
		b.flying[*frame.ID] = waiting
		frames = append(frames, frame)
	}
	return frames, time.Time{}
}

// answered takes the ack, or the refusal if that is not nil, of a frame. A receipt
// that is refused for good is dropped.
func (b *receiptBox) answered(id int64, refusal *protocol.Error, now time.Time) {
	waiting := b.flying[id]
	if waiting == nil {
		return
	}
	delete(b.flying, id)
	if refusal != nil && refusal.Retryable() {
		b.notBefore = now.Add(refusal.RetryAfter())
	} else if waiting.written == waiting.seq {
		delete(b.waiting, waiting.key)
	}
	waiting.written = 0
}

// rewind follows the loss of a connection: whatever had no answer is sent again.
func (b *receiptBox) rewind() {
	for _, waiting := range b.flying {
		waiting.written = 0
	}
	clear(b.flying)
}
