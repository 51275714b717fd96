package dunlin

import (
	"context"
	"errors"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

// ErrOutboxFull says that too much already waits for the server.
var ErrOutboxFull = errors.New("the outbox is full")

// Pending is a message in the outbox.
type Pending struct {
	request protocol.SendRequest
	bytes   int

	done chan struct{} // closed once sent and err are set
	sent protocol.Sent
	err  error
}

func newPending(req protocol.SendRequest) (*Pending, error) {
	if req.AfterKey != "" {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "leave after_key empty: the outbox sets it")
	}
	if err := prepareSend(&req); err != nil {
		return nil, err
	}
	// A send that cannot be encoded must fail here, not in the writer.
	data, err := encode(&req)
	if err != nil {
		return nil, err
	}
	req.Metadata = req.Metadata.Clone()
	req.Blocks = slices.Clone(req.Blocks)
	for i, block := range req.Blocks {
		req.Blocks[i] = block.Clone()
	}
	return &Pending{request: req, bytes: len(data), done: make(chan struct{})}, nil
}

// Key returns the message's idempotency key, which its event carries too.
func (p *Pending) Key() string { return p.request.IdempotencyKey }

// Done is closed once the message is stored or has failed for good.
func (p *Pending) Done() <-chan struct{} { return p.done }

// Wait returns the stored message's place, or why it failed. If ctx ends first,
// the message stays in the outbox.
func (p *Pending) Wait(ctx context.Context) (protocol.Sent, error) {
	select {
	case <-p.done:
		return p.sent, p.err
	case <-ctx.Done():
		return protocol.Sent{}, ctx.Err()
	}
}

func (p *Pending) finish(sent protocol.Sent, err error) {
	p.sent, p.err = sent, err
	close(p.done)
}

// Send posts a message and waits until it is stored, through any number of
// reconnections. If ctx ends first, the message may still be stored; repeating it
// with the same idempotency key is safe.
func (c *Conn) Send(ctx context.Context, req protocol.SendRequest) (protocol.Sent, error) {
	pending, err := c.EnqueueWait(ctx, req)
	if err != nil {
		return protocol.Sent{}, err
	}
	return pending.Wait(ctx)
}

// Enqueue puts a message in the outbox, connected or not, and never blocks. It
// fails with [ErrOutboxFull] if there is no room.
func (c *Conn) Enqueue(req protocol.SendRequest) (*Pending, error) {
	pending, err := newPending(req)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.closedErr(); err != nil {
		return nil, err
	}
	if !c.admit(pending) {
		return nil, ErrOutboxFull
	}
	return pending, nil
}

// EnqueueWait is [Conn.Enqueue], but waits for room.
func (c *Conn) EnqueueWait(ctx context.Context, req protocol.SendRequest) (*Pending, error) {
	pending, err := newPending(req)
	if err != nil {
		return nil, err
	}
	if err := c.await(ctx, &c.answers, func() bool { return c.closedErr() == nil && c.admit(pending) }); err != nil {
		return nil, err
	}
	return pending, nil
}

// admit needs c.mu.
func (c *Conn) admit(pending *Pending) bool {
	if c.outbox.full() {
		return false
	}
	c.outbox.add(pending)
	c.work.ring()
	return true
}

// MarkRead raises the user's read cursor in a channel. It never blocks: the highest
// seq is kept until the server has it, through reconnections. A receipt that the
// server refuses for good is dropped.
func (c *Conn) MarkRead(channelID string, seq uint64) error {
	return c.mark(protocol.Receipt{ChannelID: channelID, Seq: seq, Status: protocol.StatusRead})
}

// MarkDelivered raises the user's delivered cursor, as [Conn.MarkRead] does the read one.
func (c *Conn) MarkDelivered(channelID string, seq uint64) error {
	return c.mark(protocol.Receipt{ChannelID: channelID, Seq: seq, Status: protocol.StatusDelivered})
}

func (c *Conn) mark(receipt protocol.Receipt) error {
	if err := protocol.CheckChannelID("channel_id", receipt.ChannelID); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.closedErr(); err != nil {
		return err
	}
	if !c.receipts.add(receipt) {
		return ErrOutboxFull
	}
	c.work.ring()
	return nil
}

// Flush waits until the server has answered every message and receipt. Call it
// before [Conn.Close], which abandons them.
func (c *Conn) Flush(ctx context.Context) error {
	return c.await(ctx, &c.answers, func() bool {
		return c.closedErr() == nil && c.outbox.count == 0 && len(c.receipts.waiting) == 0
	})
}
