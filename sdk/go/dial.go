package dunlin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// headStart is how long WebTransport has to itself. It needs a round trip less
// than WebSocket over TLS, so it wins wherever UDP works.
const headStart = 300 * time.Millisecond

// socket is a stream of frames, one a line, over either transport. Each Write
// holds whole frames.
type socket interface {
	io.ReadWriter
	transport() Transport
	// close ends any Read or Write. It may be called more than once, and at once.
	close()
}

// movableSocket can change its local address and keep its session.
type movableSocket interface {
	// routeChanged reports whether the server is now reached from another address.
	routeChanged() bool
	move(ctx context.Context) error
}

type dialFunc func(context.Context) (socket, error)

// dial opens a socket to an edge. Once it has returned, ctx has no effect.
func (c *Client) dial(ctx context.Context, edge protocol.Edge, transport Transport) (socket, error) {
	overQUIC := func(ctx context.Context) (socket, error) { return dialWebTransport(ctx, edge, c.tls) }
	overTCP := func(ctx context.Context) (socket, error) { return dialWebSocket(ctx, edge, c.http) }
	switch offered := edge.WebTransportURL != ""; {
	case transport == WebTransport && !offered:
		return nil, finalError{errors.New("the server does not offer WebTransport")}
	case transport == WebTransport:
		return overQUIC(ctx)
	case transport == WebSocket || !offered:
		return overTCP(ctx)
	}
	return race(ctx, overQUIC, overTCP)
}

// race returns the first socket to open. The fallback starts when the preferred
// one has failed or had its head start.
func race(ctx context.Context, preferred, fallback dialFunc) (socket, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		socket socket
		err    error
	}
	results := make(chan result, 2)
	failed := newBell()
	go func() {
		opened, err := preferred(ctx)
		results <- result{opened, err}
		if err != nil {
			failed.ring()
		}
	}()
	go func() {
		if !sleep(ctx, headStart, failed) {
			results <- result{nil, ctx.Err()}
			return
		}
		opened, err := fallback(ctx)
		results <- result{opened, err}
	}()

	first := <-results
	if first.err == nil {
		cancel()
	}
	switch second := <-results; {
	case first.err != nil && second.err != nil:
		return nil, fmt.Errorf("%w; %w", first.err, second.err)
	case first.err != nil:
		return second.socket, nil
	case second.err == nil:
		second.socket.close()
	}
	return first.socket, nil
}
