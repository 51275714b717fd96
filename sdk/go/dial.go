package dunlin

import (
	"context"
	"errors"
	"io"

	"github.com/dunlin-im/dunlin/protocol"
)

// socket is a stream of frames, one a line, over either transport. Each Write
// holds whole frames.
type socket interface {
	io.ReadWriter
	transport() Transport
	// routeChanged reports whether the socket must leave its local address for another.
	routeChanged() bool
	// close ends any Read or Write. It may be called more than once, and at once.
	close()
}

// movableSocket can change its local address and keep its session.
type movableSocket interface {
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
	// WebTransport needs a round trip less than WebSocket over TLS, so with its head
	// start it wins wherever UDP works.
	return race(ctx, []dialFunc{overQUIC, overTCP},
		func(ctx context.Context, dial dialFunc) (socket, error) { return dial(ctx) }, socket.close)
}
