package edge

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/quic-go/webtransport-go"

	"github.com/dunlin-im/dunlin/edge/internal/buffer"
	"github.com/dunlin-im/dunlin/edge/internal/session"
	"github.com/dunlin-im/dunlin/edge/internal/socket"
	"github.com/dunlin-im/dunlin/protocol"
)

// streamReadBytes holds any one QUIC packet's data. Each session keeps such a
// buffer, since the library has no read that does not wait.
const streamReadBytes = 2 << 10

// normalClosure is WebSocket's status for a close that the client asked for.
const normalClosure protocol.CloseCode = 1000

// serveWebTransport is the only route over HTTP/3. The request's goroutine is the
// session's reader.
func (s *Server) serveWebTransport(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path != protocol.ConnectPath {
		return protocol.Errorf(protocol.CodeNotFound, "only %s is served over HTTP/3", protocol.ConnectPath)
	}
	if err := s.origins.check(r); err != nil {
		return err
	}
	peer := peerOf(r)
	if peer.claimed.Swap(true) {
		return protocol.Errorf(protocol.CodeInvalidArgument, "a QUIC connection carries only one session")
	}
	upgraded, err := s.quic.Upgrade(w, r)
	if err != nil {
		return protocol.Errorf(protocol.CodeInvalidArgument, "this is not a WebTransport handshake: %.200q", err)
	}
	peer.hangUp.Stop()
	status := s.runWebTransport(upgraded)
	peer.hangUp.Reset(s.cfg.Linger)
	_ = upgraded.CloseWithError(webtransport.SessionErrorCode(status), "")
	return nil
}

// runWebTransport returns the status with which the session closed, or zero if the
// client left first.
func (s *Server) runWebTransport(upgraded *webtransport.Session) protocol.CloseCode {
	ctx, cancel := context.WithTimeout(s.hub.Closing(), s.cfg.HelloTimeout)
	stream, err := upgraded.AcceptStream(ctx)
	cancel()
	if err != nil {
		if s.hub.Closing().Err() != nil {
			return protocol.CodeShuttingDown.Info().Close
		}
		return protocol.CodeTimeout.Info().Close
	}
	alive, abort := context.WithCancel(upgraded.Context())
	defer abort()
	c := &webTransport{stream: stream, stall: s.cfg.IdleTimeout, abort: abort}
	client := s.accept(c, upgraded.RemoteAddr().String())
	defer client.End()
	buf := make([]byte, streamReadBytes)
	for err == nil {
		var n int
		n, err = stream.Read(buf)
		client.Receive(buf[:n])
	}
	if errors.Is(err, io.EOF) {
		// The client has closed its side, but may still read why the server closed.
		client.EndFrame()
		client.AcceptClose(normalClosure)
		<-alive.Done()
	}
	return protocol.CloseCode(c.status.Load())
}

// webTransport joins a session to the first bidirectional stream that a client opens.
type webTransport struct {
	stream  *webtransport.Stream
	stall   time.Duration
	abort   context.CancelFunc
	pending *buffer.Buffer // from Write to Drain
	status  atomic.Int32
}

// Write leaves the work to Drain, since the library has no write that does not wait.
func (c *webTransport) Write(batch *session.Batch) (sent bool, err error) {
	c.pending = buffer.Get(batch.RunBytes)
	c.pending.B = batch.AppendFrames(c.pending.B)
	c.status.Store(int32(batch.Close))
	return false, nil
}

func (c *webTransport) Drain() error {
	out := c.pending
	c.pending = nil
	defer out.Release()
	return socket.WriteAll(c.stream, out.B, c.stall)
}

func (c *webTransport) CloseWrite() { _ = c.stream.Close() }

func (c *webTransport) Abort() {
	c.abort()
	_ = c.stream.SetReadDeadline(time.Now())
}

// PingBytes returns nil, as QUIC has its own keep-alive and idle timeout.
func (c *webTransport) PingBytes() []byte { return nil }
