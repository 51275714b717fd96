package dunlin

import (
	"container/list"

	"github.com/dunlin-im/dunlin/protocol"
)

// inbox holds the updates that wait for the app, and records how far it has read.
//
// Bound: its owner adds no event or loss once it is full, and it keeps one receipt
// for each member's cursor and one notice for each topic.
type inbox struct {
	limit    int
	bytes    int
	queue    list.List // of *queued, oldest first
	receipts map[receiptKey]*queued
	notices  map[topic]*queued
	// preferences counts those among notices.
	preferences int
	// handed covers only what take has returned.
	handed Position
	// asOf becomes handed.Since once the receipts and preferences before it have been taken.
	asOf protocol.TS
}

type queued struct {
	update Update
	bytes  int
}

type receiptKey struct {
	channelID, userID string
	status            protocol.ReceiptStatus
}

func keyOf(r protocol.Receipt) receiptKey { return receiptKey{r.ChannelID, r.UserID, r.Status} }

// updateOverhead is about what an update costs in memory beyond its frame's bytes.
const updateOverhead = 256

func newInbox(limit int, from Position) *inbox {
	return &inbox{limit: limit, receipts: map[receiptKey]*queued{}, notices: map[topic]*queued{}, handed: from.clone(), asOf: from.Since}
}

func (b *inbox) full() bool { return b.bytes >= b.limit }

// roomy reports whether it is worth asking the server for more.
func (b *inbox) roomy() bool { return b.bytes <= b.limit/2 }

func (b *inbox) add(update Update, bytes int) {
	b.queue.PushBack(&queued{update, bytes})
	b.bytes += bytes
}

func (b *inbox) addReceipt(receipt protocol.Receipt) {
	waiting := b.receipts[keyOf(receipt)]
	switch {
	case waiting == nil:
		waiting = &queued{update: Receipt{receipt}}
		b.receipts[keyOf(receipt)] = waiting
		b.queue.PushBack(waiting)
	case receipt.Seq > waiting.update.(Receipt).Seq:
		waiting.update = Receipt{receipt}
	}
}

func (b *inbox) addNotice(n notice) {
	_, lasting := n.(Preferences)
	switch waiting := b.notices[n.topic()]; {
	case waiting != nil:
		waiting.update = n
	case lasting || len(b.notices) < maxNotices:
		waiting = &queued{update: n}
		b.notices[n.topic()] = waiting
		b.queue.PushBack(waiting)
		if lasting {
			b.preferences++
		}
	}
}

// take returns the oldest update, or nil.
func (b *inbox) take() Update {
	if b.queue.Len() == 0 {
		return nil
	}
	next := b.queue.Remove(b.queue.Front()).(*queued)
	b.bytes -= next.bytes
	switch update := next.update.(type) {
	case Event:
		b.handed.Cursors[update.ChannelID] = update.Seq
	case ChannelLost:
		delete(b.handed.Cursors, update.ChannelID)
	case Receipt:
		delete(b.receipts, keyOf(update.Receipt))
	case notice:
		delete(b.notices, update.topic())
		if _, lasting := update.(Preferences); lasting {
			b.preferences--
		}
	}
	return next.update
}

func (b *inbox) position() Position {
	if len(b.receipts) == 0 && b.preferences == 0 {
		b.handed.Since = b.asOf
	}
	return b.handed.clone()
}
