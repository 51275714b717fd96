package edge

import (
	"net/http"
	"strings"
	"time"

	"github.com/gobwas/ws"

	"github.com/dunlin-im/dunlin/edge/internal/buffer"
	"github.com/dunlin-im/dunlin/edge/internal/session"
	"github.com/dunlin-im/dunlin/edge/internal/socket"
	"github.com/dunlin-im/dunlin/edge/internal/wsframe"
	"github.com/dunlin-im/dunlin/protocol"
)

// serveWebSocket reads on the request's goroutine until the client has signed in.
// Then the poller takes over, and the goroutine, the request and net/http's
// buffers are all let go.
func (s *Server) serveWebSocket(w http.ResponseWriter, r *http.Request) error {
	if r.ProtoMajor != 1 || !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return protocol.Errorf(protocol.CodeInvalidArgument, "%s takes a WebSocket handshake over HTTP/1.1, or a WebTransport one over HTTP/3", protocol.ConnectPath)
	}
	if err := s.origins.check(r); err != nil {
		return err
	}
	conn, buffered, _, err := ws.HTTPUpgrader{Timeout: s.cfg.HelloTimeout}.Upgrade(r, w)
	if err != nil {
		s.cfg.Logger.Debug("WebSocket handshake failed", "error", err) // the library has answered
		if conn != nil {
			_ = conn.Close()
		}
		return nil
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	c := &webSocket{socket: socket.TakeOver(conn, s.poller), stall: s.cfg.IdleTimeout}
	c.session = s.accept(c, s.gate.Enter(r.RemoteAddr, c.Abort))
	c.socket.Serve(early, c)
	return nil
}

// webSocket joins a socket to a session.
type webSocket struct {
	socket  socket.Socket
	stall   time.Duration
	session *session.Session // used by the reader only
	decoder wsframe.Decoder
}

var (
	_ socket.Receiver   = (*webSocket)(nil)
	_ wsframe.Handler   = (*webSocket)(nil)
	_ session.Transport = (*webSocket)(nil)
)

func (c *webSocket) Receive(p []byte) {
	c.session.Heard()
	if err := c.decoder.Decode(p, c); err != nil {
		c.session.Close(err)
	}
}

func (c *webSocket) MayWait() bool { return !c.session.SignedIn() }
func (c *webSocket) Ended()        { c.session.End() }

func (c *webSocket) Text(piece []byte)               { c.session.Receive(piece) }
func (c *webSocket) EndOfMessage()                   { c.session.EndFrame() }
func (c *webSocket) Close(status protocol.CloseCode) { c.session.AcceptClose(status) }

func (c *webSocket) Ping(payload []byte) {
	pong := buffer.Get(wsframe.MaxHeaderBytes + len(payload))
	defer pong.Release()
	wsframe.AppendPong(pong, payload)
	c.session.SendControl(pong.B)
}

// maxMessageBytes is the longest text message of more than one frame. A client sees nothing of
// a message, and must keep all of it, until its last byte has come.
const maxMessageBytes = 16 << 10

// Write sends all of a batch in one system call.
func (c *webSocket) Write(batch *session.Batch) (sent bool, err error) {
	// Any two messages in a row are longer than the limit.
	mostMessages := 1 + 2*batch.RunBytes/maxMessageBytes
	out := buffer.Get(len(batch.Control) + mostMessages*wsframe.MaxHeaderBytes + batch.RunBytes)
	defer out.Release()
	out.B = append(out.B, batch.Control...)
	batch.MoveFrames(out, maxMessageBytes, wsframe.AppendTextHeader)
	if batch.Close != 0 {
		wsframe.AppendClose(out, batch.Close, string(batch.Reason))
	}
	return c.socket.Send(out.B)
}

func (c *webSocket) Drain() error      { return c.socket.Drain(c.stall) }
func (c *webSocket) CloseWrite()       { c.socket.CloseWrite() }
func (c *webSocket) Abort()            { c.socket.Abort() }
func (c *webSocket) PingBytes() []byte { return wsframe.Ping() }
