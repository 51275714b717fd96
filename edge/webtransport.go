package edge

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/quic-go/webtransport-go"

	"github.com/dunlin-im/dunlin/edge/internal/admission"
	"github.com/dunlin-im/dunlin/edge/internal/gather"
	"github.com/dunlin-im/dunlin/edge/internal/session"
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
	status := s.runWebTransport(upgraded, peer.visit)
	peer.hangUp.Reset(s.cfg.Linger)
	_ = upgraded.CloseWithError(webtransport.SessionErrorCode(status), "")
	return nil
}

// runWebTransport returns the status with which the session closed, or zero if the
// client left first.
func (s *Server) runWebTransport(upgraded *webtransport.Session, visit *admission.Visit) protocol.CloseCode {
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
	c := &webTransport{stream: stream, abort: abort}
	c.out = s.quic.pacer.NewWriter(stream, s.cfg.IdleTimeout, c.Abort)
	client := s.accept(c, visit)
	defer client.End()
	buf := make([]byte, streamReadBytes)
	for err == nil {
		var n int
		n, err = stream.Read(buf)
		c.out.Asked()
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
	stream *webtransport.Stream
	out    *gather.Writer
	abort  context.CancelFunc
	status atomic.Int32
}

// Write leaves what cannot be held to Drain, since the library has no write that does
// not wait. The last batch must reach the stream before CloseWrite.
func (c *webTransport) Write(batch *session.Batch) (sent bool, err error) {
	c.status.Store(int32(batch.Close))
	return c.out.Add(batch.Runs, batch.RunBytes) && batch.Close == 0, nil
}

func (c *webTransport) Drain() error { return c.out.Flush() }

func (c *webTransport) CloseWrite() { _ = c.stream.Close() }

func (c *webTransport) Abort() {
	c.abort()
	_ = c.stream.SetReadDeadline(time.Now())
}

// PingBytes returns nil, as QUIC has its own keep-alive and idle timeout.
func (c *webTransport) PingBytes() []byte { return nil }
