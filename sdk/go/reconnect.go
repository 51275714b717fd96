package dunlin

import (
	"context"
	"errors"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// finalError ends a [Conn]: another attempt would fail in the same way.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// attempts is what one attempt to connect passes on to the next.
type attempts struct {
	// failures counts, by WebSocket URL, the times that each edge has failed since a
	// session last lasted. The edges with the fewest are preferred.
	failures map[string]int
	// avoidWebTransport follows a WebTransport handshake that led nowhere, as on a
	// network that lets only the first UDP packets through.
	avoidWebTransport bool
	// likely is the edge to dial early. An attempt that fails leaves none.
	likely protocol.Edge
}

// blame counts err against an edge, unless it is a refusal that any edge would give.
func (a *attempts) blame(edge protocol.Edge, err error) {
	if !isRefusal(err) || blamesEdge(err) || protocol.HasCode(err, protocol.CodeOverloaded) {
		a.failures[edge.WebSocketURL]++
	}
}

// stayConnected runs one session after another, and returns why it stopped.
func (c *Conn) stayConnected(ctx context.Context) error {
	history := attempts{failures: map[string]int{}, likely: likelyEdge(c.client.edges.home)}
	pause := backoff{limit: c.options.MaxBackoff}
	for {
		s, err := c.signIn(ctx, &history)
		if err == nil {
			began := time.Now()
			err = s.run(ctx)
			// A server that accepts and then drops connections still gets ever fewer.
			lasted := time.Since(began) >= c.options.Patience
			if lasted {
				pause.reset()
				clear(history.failures)
			}
			// When a good session breaks, the network is as likely at fault as the edge.
			if isRefusal(err) || !lasted && !errors.Is(err, errNewAddress) {
				history.blame(s.edge, err)
			} else {
				history.likely = s.edge
			}
		}
		if ctx.Err() != nil {
			return ErrClosed
		}
		if final, ok := errors.AsType[finalError](err); ok {
			return final.error
		}
		c.disconnected(err)
		cutOff := errors.Is(err, errSilent) || errors.Is(err, errNewAddress) || errors.Is(err, context.DeadlineExceeded)
		if cutOff {
			// Whatever cut this socket off has probably done so to those kept for REST,
			// and HTTP/2 would go on sending every request for the list down a dead one.
			c.client.http.CloseIdleConnections()
		}
		// A draining edge has spread its clients' leaving, so they need not wait again.
		elsewhere := protocol.HasCode(err, protocol.CodeShuttingDown) && c.client.edges.hasOthers()
		if !sleep(ctx, pause.before(err, elsewhere), c.networkChanged) {
			return ErrClosed
		}
		if cutOff {
			c.client.http.CloseIdleConnections() // one whose request had just timed out was not yet idle
		}
	}
}

// signIn makes one attempt to reach an edge and be greeted by it.
func (c *Conn) signIn(ctx context.Context, history *attempts) (*session, error) {
	token, err := c.client.tokens.get(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*c.options.Patience)
	defer cancel()

	transport := c.options.Transport
	if transport == Auto && history.avoidWebTransport {
		transport = WebSocket
	}
	early := c.client.dialEarly(ctx, history.likely, transport)
	defer early.discard()
	history.likely = protocol.Edge{}
	edge, err := c.client.chooseEdge(ctx, history.failures)
	if err != nil {
		return nil, err
	}
	history.avoidWebTransport = false
	socket := early.take(edge.Edge, transport)
	if socket == nil {
		if socket, err = c.client.dial(ctx, edge.Edge, transport); err != nil {
			history.blame(edge.Edge, err)
			return nil, err
		}
	}
	s := newSession(c, edge.Edge, socket, token)
	if err := s.hello(ctx); err != nil {
		socket.close()
		history.avoidWebTransport = transport == Auto && socket.transport() == WebTransport && !isRefusal(err)
		if !history.avoidWebTransport {
			history.blame(edge.Edge, err)
		}
		return nil, err
	}
	if edge.base != "" {
		c.client.edges.use(edge.base)
	}
	return s, nil
}

// connected takes a session's ready frame.
func (c *Conn) connected(ready *protocol.ReadyFrame, edge protocol.Edge, transport Transport) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	identity := protocol.Identity{Workspace: ready.Workspace, User: ready.UserID}
	if c.status.Connects > 0 && identity != c.identity {
		return finalError{errors.New("the new token is for another user or workspace")}
	}
	c.identity = identity
	if c.feed.wentBack(ready.Epoch) {
		clear(c.receipts.waiting) // their seqs may now be those of events that the device has not seen
	}
	c.feed.ready(ready.UserID, ready.Epoch)
	c.outbox.rewind()
	c.receipts.rewind()
	c.signals.rewind(c.status.Connects > 0 || c.options.Background)
	c.status.Connects++
	c.status.Edge = edge
	c.setState(Connected, transport, nil)
	return nil
}

func (c *Conn) disconnected(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setState(Connecting, "", err)
	c.asks.lose()
	c.answers.notify()
}
