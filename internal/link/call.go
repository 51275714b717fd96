package link

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay/wire"
)

// maxPendingCalls bounds one link's calls without a reply. One more is refused as
// overloaded.
const maxPendingCalls = 1 << 18

// Method says what a call asks for. Cores give meaning to any value but MethodAdmit.
type Method uint32

// MethodAdmit is the only method that an edge may call.
const MethodAdmit Method = 1 << 31

// Request is a call that waits for its reply.
type Request struct {
	From   Peer
	Method Method
	// Body is the handler's to keep.
	Body []byte

	conn *Conn
	id   uint64
}

// Handler is called by a link's reader, in the order of the calls. It must not
// block, and sees to it that Reply is called once.
type Handler func(*Request)

// Context ends when the link drops, after which no reply can arrive.
func (r *Request) Context() context.Context { return r.conn.alive }

// Reply answers the call, from any goroutine. It neither waits nor keeps body. A
// *protocol.Error crosses whole, and of any other error the text. A small reply may
// pass a large one.
func (r *Request) Reply(body []byte, err error) {
	if err == nil {
		err = checkBody(body)
	}
	if err != nil {
		body = nil
	}
	route := Route{Stream: replyStream - r.id}
	r.conn.Send(route, wire.Kind_KIND_REPLY, &wire.Reply{Id: r.id, Body: body, Failure: wire.NewFailure(err)})
}

func checkBody(body []byte) error {
	if len(body) > MaxBodyBytes {
		return protocol.Errorf(protocol.CodeTooLarge, "%d bytes are past the limit of %d between nodes", len(body), MaxBodyBytes)
	}
	return nil
}

// Start makes a call without waiting, and does not keep body. Calls reach the handler
// in the order started. done is called once and must not block: by the link's
// reader, or before Start returns if the call cannot be made. It may keep reply.
func (c *Conn) Start(method Method, body []byte, done func(reply []byte, err error)) {
	c.start(method, body, done)
}

func (c *Conn) start(method Method, body []byte, done func([]byte, error)) (id uint64) {
	err := checkBody(body)
	if err == nil {
		id, err = c.calls.add(done)
	}
	if err != nil {
		done(nil, err)
		return 0
	}
	// If this fails the link is dropping, which fails every pending call.
	c.Send(Route{Stream: callStream}, wire.Kind_KIND_CALL, &wire.Call{Id: id, Method: uint32(method), Body: body})
	return id
}

// Call makes a call and waits for its reply, for ctx to end, or for the link to drop,
// which gives [ErrDown]. The handler is not told that ctx has ended.
func (c *Conn) Call(ctx context.Context, method Method, body []byte) ([]byte, error) {
	type outcome struct {
		reply []byte
		err   error
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	finished := make(chan outcome, 1)
	id := c.start(method, body, func(reply []byte, err error) { finished <- outcome{reply, err} })
	select {
	case o := <-finished:
		return o.reply, o.err
	case <-ctx.Done():
		c.calls.take(id)
		return nil, context.Cause(ctx)
	}
}

func (c *Conn) onReply(body []byte) error {
	var reply wire.Reply
	if err := reply.UnmarshalVT(body); err != nil {
		return err
	}
	if done := c.calls.take(reply.Id); done != nil {
		done(reply.Body, reply.Failure.Err())
	}
	return nil
}

// answering is a Receiver that takes calls itself and passes on the rest.
type answering struct {
	Receiver
	conn   *Conn
	handle Handler
}

func (a answering) Receive(kind wire.Kind, body []byte) error {
	if kind != wire.Kind_KIND_CALL {
		return a.Receiver.Receive(kind, body)
	}
	var call wire.Call
	if err := call.UnmarshalVT(body); err != nil {
		return err
	}
	a.handle(&Request{From: a.conn.peer, Method: Method(call.Method), Body: call.Body, conn: a.conn, id: call.Id})
	return nil
}

type pendingCalls struct {
	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]func([]byte, error)
	failure error // once set, nothing waits
}

func (p *pendingCalls) add(done func([]byte, error)) (uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.failure != nil:
		return 0, p.failure
	case len(p.waiting) >= maxPendingCalls:
		return 0, protocol.Errorf(protocol.CodeOverloaded, "too many calls are waiting for another node")
	case p.waiting == nil:
		p.waiting = make(map[uint64]func([]byte, error))
	}
	p.lastID++
	p.waiting[p.lastID] = done
	return p.lastID, nil
}

func (p *pendingCalls) take(id uint64) func([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	done := p.waiting[id]
	delete(p.waiting, id)
	return done
}

// failAll goes in the order of the calls, so that their retries can keep it.
func (p *pendingCalls) failAll(cause error) {
	p.mu.Lock()
	waiting := p.waiting
	p.waiting, p.failure = nil, cause
	p.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(waiting)) {
		waiting[id](nil, cause)
	}
}
