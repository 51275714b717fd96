package dunlin

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"

	"github.com/coder/websocket"

	"github.com/dunlin-im/dunlin/protocol"
)

// webSocket reads a WebSocket's messages as one stream. Its calls take no context
// because close ends them.
type webSocket struct {
	conn *websocket.Conn
	// route is zero if it is not known.
	route route
	// message is the one being read, or nil between messages.
	message io.Reader
}

func dialWebSocket(ctx context.Context, edge protocol.Edge, client *http.Client) (socket, error) {
	w := new(webSocket)
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if remote, ok := got.Conn.RemoteAddr().(*net.TCPAddr); ok {
			w.route, _ = findRoute(remote.AddrPort())
		}
	}})
	//nolint:bodyclose // the library owns the response's body
	conn, _, err := websocket.Dial(ctx, edge.WebSocketURL, &websocket.DialOptions{HTTPClient: client})
	if err != nil {
		return nil, fmt.Errorf("open a WebSocket: %w", err)
	}
	conn.SetReadLimit(-1) // messages are streamed, and the session bounds each frame
	w.conn = conn
	return w, nil
}

// routeChanged overlooks a better route while the old one is there, since TCP cannot move.
func (w *webSocket) routeChanged() bool { return w.route.routeChanged() && w.route.sourceIsGone() }

// Read ends each message with a newline, which its last frame may lack.
func (w *webSocket) Read(p []byte) (int, error) {
	if w.message == nil {
		_, message, err := w.conn.Reader(context.Background())
		if err != nil {
			return 0, err
		}
		w.message = io.MultiReader(message, strings.NewReader("\n"))
	}
	n, err := w.message.Read(p)
	if err == io.EOF {
		w.message, err = nil, nil
	}
	return n, err
}

func (w *webSocket) Write(frames []byte) (int, error) {
	if err := w.conn.Write(context.Background(), websocket.MessageText, frames); err != nil {
		return 0, err
	}
	return len(frames), nil
}

func (w *webSocket) transport() Transport { return WebSocket }

// close skips the closing handshake, which would wait for a server that may be gone.
func (w *webSocket) close() { _ = w.conn.CloseNow() }
