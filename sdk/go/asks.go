package dunlin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

// askWindow is half of what a server allows, which leaves room for answers that the
// app has stopped waiting for.
const askWindow = protocol.MaxCallsInFlight / 2

var errSocketLost = noAnswerError{errors.New("the connection was lost before the answer came")}

// ask is a frame that is written once, and whose caller waits for the answer.
type ask struct {
	// frame is encoded already, but for its id, since the writer may outlast the caller.
	frame protocol.RawJSON
	// answer is an ack or a result. It and err are set once done is.
	answer any
	err    error
	done   bool
}

// askBox holds the asks. It uses no clock, lock or socket.
//
// Bound: each one that waits has a goroutine of the app's blocked on it.
type askBox struct {
	waiting []*ask
	flying  map[int64]*ask // by frame id
}

func (b *askBox) due(ids *frameIDs) (frames []any) {
	for len(b.waiting) > 0 && len(b.flying) < askWindow {
		next := b.waiting[0]
		b.waiting = slices.Delete(b.waiting, 0, 1)
		id := *ids.header("").ID
		b.flying[id] = next
		frames = append(frames, protocol.RawJSON(fmt.Appendf(bytes.TrimSuffix(next.frame, []byte("}")), `,"id":%d}`, id)))
	}
	return frames
}

func (b *askBox) answered(id int64, answer any, refusal *protocol.Error) {
	asked := b.flying[id]
	if asked == nil {
		return
	}
	delete(b.flying, id)
	if asked.answer, asked.done = answer, true; refusal != nil {
		asked.err = refusal
	}
}

// lose follows the loss of a connection. Only its caller knows if an ask can be repeated.
func (b *askBox) lose() {
	for _, asked := range b.flying {
		asked.err, asked.done = errSocketLost, true
	}
	clear(b.flying)
}

// askOnce writes frame, whose header is given, as soon as there is a connection, and
// returns the answer.
func askOnce[T any](ctx context.Context, c *Conn, header *protocol.Header, frame any) (*T, error) {
	header.Background = isBackground(ctx)
	// A frame that the server would close the connection for must fail here.
	data, err := encode(frame)
	if err != nil {
		return nil, err
	}
	if len(data) > protocol.MaxResultBytes {
		return nil, protocol.Errorf(protocol.CodeTooLarge, "the request is over %d bytes, which is too much for a socket", protocol.MaxResultBytes)
	}
	asked := &ask{frame: data}
	c.mu.Lock()
	c.asks.waiting = append(c.asks.waiting, asked)
	c.mu.Unlock()
	c.work.ring()
	if err := c.await(ctx, &c.answers, func() bool { return asked.done }); err != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.asks.waiting = slices.DeleteFunc(c.asks.waiting, func(other *ask) bool { return other == asked })
		return nil, err
	}
	answer, expected := asked.answer.(*T)
	if asked.err == nil && !expected {
		return nil, fmt.Errorf("the server answered a %s frame with a %T", header.Type, asked.answer)
	}
	return answer, asked.err
}

// Client returns a client whose calls go over this connection, and wait for it while it
// is down. Files and the routes that take no token still go over HTTP. A request or an
// answer over [protocol.MaxResultBytes] is refused as too_large.
func (c *Conn) Client() *Client {
	client := *c.client
	client.socket = c
	return &client
}

func callOverSocket[T any](ctx context.Context, c *Conn, r request) (answer T, err error) {
	frame := &protocol.CallFrame{Header: protocol.Header{Type: protocol.TypeCall}, Method: r.method, Path: r.path}
	if len(r.query) > 0 {
		frame.Path += "?" + r.query.Encode()
	}
	if r.body != nil {
		if frame.Body, err = encode(r.body); err != nil {
			return answer, err
		}
	}
	result, err := askOnce[protocol.ResultFrame](ctx, c, &frame.Header, frame)
	if err != nil {
		return answer, err
	}
	err = protocol.Unmarshal(result.Body, &answer)
	return answer, err
}
