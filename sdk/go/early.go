package dunlin

import (
	"bytes"
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

// earlyDial opens a socket to the edge that will probably be chosen, while the edges are
// still being listed. Over TLS that saves two or three round trips. Nothing is written to
// the socket, least of all a token, unless its edge is chosen.
type earlyDial struct {
	edge   protocol.Edge
	cancel context.CancelFunc
	result chan socket // yields it once, if it opens, and is then closed
}

// likelyEdge returns what a server at the base URL says of itself, if it has a certificate.
func likelyEdge(base string) protocol.Edge {
	home, err := url.Parse(base)
	if err != nil || home.Scheme != "https" {
		return protocol.Edge{}
	}
	return protocol.Edge{
		WebSocketURL:    "wss://" + home.Host + protocol.ConnectPath,
		WebTransportURL: "https://" + net.JoinHostPort(home.Hostname(), cmp.Or(home.Port(), "443")) + protocol.ConnectPath,
	}
}

// dialEarly dials only an edge that has TLS. The caller must call discard.
func (c *Client) dialEarly(ctx context.Context, edge protocol.Edge, transport Transport) earlyDial {
	ctx, cancel := context.WithCancel(ctx)
	early := earlyDial{edge, cancel, make(chan socket, 1)}
	go func() {
		defer close(early.result)
		if !hasScheme(edge.WebSocketURL, "wss") {
			return
		}
		if opened, err := c.dial(ctx, edge, transport); err == nil {
			early.result <- opened
		}
	}()
	return early
}

// take returns the socket if it opens and is what a dial of chosen would give, or else nil.
func (e earlyDial) take(chosen protocol.Edge, transport Transport) socket {
	samePin := func(a, b protocol.CertificateHash) bool {
		return a.Algorithm == b.Algorithm && bytes.Equal(a.Value, b.Value)
	}
	sameQUIC := chosen.WebTransportURL == e.edge.WebTransportURL && slices.EqualFunc(chosen.CertificateHashes, e.edge.CertificateHashes, samePin)
	if chosen.WebSocketURL == e.edge.WebSocketURL && (sameQUIC || transport == WebSocket) {
		return <-e.result
	}
	e.cancel()
	return nil
}

// discard waits for the dial to end, and closes a socket that was not taken.
func (e earlyDial) discard() {
	e.cancel()
	for unused := range e.result {
		unused.close()
	}
}
