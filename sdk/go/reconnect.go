package dunlin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// finalError ends a [Conn]: another attempt would fail in the same way.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// attempts is what one attempt to connect passes on to the next.
type attempts struct {
	// failed counts those that did not sign in, and so picks the edge to try.
	failed int
	// avoidWebTransport follows a WebTransport handshake that led nowhere, as on a
	// network that lets only the first UDP packets through.
	avoidWebTransport bool
}

// stayConnected runs one session after another, and returns why it stopped.
func (c *Conn) stayConnected(ctx context.Context) error {
	var history attempts
	pause := backoff{limit: c.options.MaxBackoff}
	for {
		s, err := c.signIn(ctx, &history)
		if err == nil {
			began := time.Now()
			err = s.run(ctx)
			// A server that accepts and then drops connections still gets ever fewer.
			if time.Since(began) >= c.options.Patience {
				pause.reset()
			}
		} else {
			history.failed++
		}
		if ctx.Err() != nil {
			return ErrClosed
		}
		if final, ok := errors.AsType[finalError](err); ok {
			return final.error
		}
		c.disconnected(err)
		if !sleep(ctx, pause.after(err), c.networkChanged) {
			return ErrClosed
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

	// The list is fetched each time, since a restarted edge has a new certificate.
	list, err := callOnce[protocol.EdgeList](ctx, c.client, edgesRequest(), "")
	if err != nil {
		return nil, fmt.Errorf("list edges: %w", err)
	}
	if len(list.Edges) == 0 {
		return nil, fmt.Errorf("%s %s lists no edge", http.MethodGet, protocol.EdgesPath)
	}
	transport := c.options.Transport
	if transport == Auto && history.avoidWebTransport {
		transport = WebSocket
	}
	history.avoidWebTransport = false
	socket, err := c.client.dial(ctx, list.Edges[history.failed%len(list.Edges)], transport)
	if err != nil {
		return nil, err
	}
	s := newSession(c, socket, token)
	if err := s.hello(ctx); err != nil {
		socket.close()
		_, refused := errors.AsType[*protocol.Error](err)
		history.avoidWebTransport = socket.transport() == WebTransport && !refused
		return nil, err
	}
	return s, nil
}

// connected takes a session's ready frame.
func (c *Conn) connected(ready *protocol.ReadyFrame, transport Transport) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	identity := protocol.Identity{Workspace: ready.Workspace, User: ready.UserID}
	if c.status.Connects > 0 && identity != c.identity {
		return finalError{errors.New("the new token is for another user or workspace")}
	}
	c.identity = identity
	c.feed.ready(ready.UserID, ready.Epoch)
	c.outbox.rewind()
	c.receipts.rewind()
	c.status.Connects++
	c.setState(Connected, transport, nil)
	return nil
}

func (c *Conn) disconnected(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setState(Connecting, "", err)
}
