package dunlin

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/protocol"
)

// batchBytes is the most that frames are gathered to before they are written.
const batchBytes = 64 << 10

// session is one socket's share of a [Conn]'s life.
type session struct {
	conn   *Conn
	edge   protocol.Edge
	socket socket
	frames *bufio.Scanner // only the reader uses it
	// heard is set whenever bytes arrive, and cleared by the watchdog.
	heard atomic.Bool
	// refreshed carries the answer to the one refresh on the wire.
	refreshed chan refreshAnswer

	// lifetime is what the first token had left at sign-in.
	lifetime time.Duration

	// conn.mu guards the rest. Only the refresher changes token, so it reads it freely.
	token    string
	wantPing bool
	// refresh waits for the writer, and refreshID for the answer.
	refresh   *protocol.RefreshFrame
	refreshID int64
}

func newSession(conn *Conn, edge protocol.Edge, socket socket, token string) *session {
	s := &session{conn: conn, edge: edge, socket: socket, token: token, refreshed: make(chan refreshAnswer, 1)}
	s.frames = bufio.NewScanner(noticingReader{socket, &s.heard})
	s.frames.Buffer(nil, protocol.MaxQueueBytes) // a server cannot queue a longer frame
	return s
}

// noticingReader counts part of a frame as a sign of life, as a slow link needs.
type noticingReader struct {
	io.Reader
	heard *atomic.Bool
}

func (r noticingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		r.heard.Store(true)
	}
	return n, err
}

// hello signs in.
func (s *session) hello(ctx context.Context) error {
	keepOpen := context.AfterFunc(ctx, s.socket.close)
	ready, err := s.greet()
	if !keepOpen() {
		return fmt.Errorf("wait for the server's greeting: %w", ctx.Err())
	}
	if err != nil {
		return err
	}
	s.lifetime = lifetimeOf(ready.ExpiresInMS)
	return s.conn.connected(ready, s.edge, s.socket.transport())
}

func (s *session) greet() (*protocol.ReadyFrame, error) {
	hello := &protocol.HelloFrame{Header: protocol.Header{Type: protocol.TypeHello}, Token: s.token, Device: s.conn.options.Device}
	hello.Background = s.conn.options.Background || s.conn.Status().Connects > 0
	// A server that turns the socket away may close it first, so its reason is
	// looked for even if the write fails.
	writeErr := s.write([]any{hello})
	if _, final := errors.AsType[finalError](writeErr); final {
		return nil, writeErr
	}
	for {
		frame, err := s.readFrame()
		if err != nil {
			return nil, cmp.Or(writeErr, err)
		}
		switch frame := frame.(type) {
		case *protocol.ReadyFrame:
			return frame, nil
		case *protocol.ErrorFrame:
			return nil, s.closedBy(frame)
		}
	}
}

// run serves the socket until it fails or ctx ends, and closes it.
func (s *session) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(s.readLoop)
	group.Go(func() error { return s.writeLoop(ctx) })
	group.Go(func() error { return s.watch(ctx) })
	if s.conn.client.tokens.renewable() {
		group.Go(func() error { return s.keepTokenFresh(ctx) })
	}
	<-ctx.Done()
	s.socket.close()
	return group.Wait()
}

func (s *session) readFrame() (any, error) {
	for s.frames.Scan() {
		line := s.frames.Bytes()
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		frame, err := decodeFrame(line)
		if err != nil {
			// A socket that breaks leaves half a frame, and is the better explanation.
			return nil, fmt.Errorf("read from the server: %w", cmp.Or(s.frames.Err(), err))
		}
		return frame, nil
	}
	return nil, fmt.Errorf("read from the server: %w", cmp.Or(s.frames.Err(), io.EOF))
}

// readLoop never waits for the app, so acks arrive however slowly events are read.
func (s *session) readLoop() error {
	for {
		frame, err := s.readFrame()
		if err != nil {
			return err
		}
		if err := s.handle(frame); err != nil {
			return err
		}
	}
}

// closedBy turns a connection's last frame into the session's error.
func (s *session) closedBy(frame *protocol.ErrorFrame) error {
	refusal, tokens := &frame.Error, s.conn.client.tokens
	switch {
	case wantsNewToken(refusal) && tokens.renewable():
		tokens.discard(s.token)
	case wantsNewToken(refusal), !frame.CloseCode.Reconnect():
		return finalError{fmt.Errorf("the server ended the connection: %w", refusal)}
	}
	return refusal
}

func (s *session) writeLoop(ctx context.Context) error {
	for {
		frames, wake := s.due(time.Now())
		if err := s.write(frames); err != nil {
			return err
		}
		var later <-chan time.Time
		if !wake.IsZero() {
			later = time.After(time.Until(wake))
		}
		select {
		case <-s.conn.work:
		case <-later:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// due collects the frames to write now, and says when more may be due, if ever.
func (s *session) due(now time.Time) (frames []any, wake time.Time) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.wantPing {
		frames, s.wantPing = append(frames, &protocol.Header{Type: protocol.TypePing, Background: true}), false
	}
	if s.refresh != nil {
		frames, s.refresh = append(frames, s.refresh), nil
	}
	sync, syncWake := c.feed.nextSync(now, &c.ids)
	if sync != nil {
		frames = append(frames, sync)
	}
	sends, sendWake := c.outbox.due(now, &c.ids)
	for _, send := range sends {
		frames = append(frames, send)
	}
	receipts, receiptWake := c.receipts.due(now, &c.ids)
	for _, receipt := range receipts {
		frames = append(frames, receipt)
	}
	signals, signalWake := c.signals.due(now, &c.ids)
	frames = append(append(frames, c.asks.due(&c.ids)...), signals...)
	return frames, earliest(earliest(syncWake, signalWake), earliest(sendWake, receiptWake))
}

// write sends frames in few writes, each of whole frames. A long frame goes alone,
// so that no write passes the limit of one WebSocket message.
func (s *session) write(frames []any) error {
	var batch []byte
	for _, frame := range frames {
		before := len(batch)
		var err error
		if batch, err = protocol.AppendFrame(batch, frame); err != nil {
			return finalError{err}
		}
		if before > 0 && len(batch) > batchBytes {
			if err := s.flush(batch[:before]); err != nil {
				return err
			}
			batch = append(batch[:0], batch[before:]...)
		}
	}
	return s.flush(batch)
}

func (s *session) flush(batch []byte) error {
	if len(batch) == 0 {
		return nil
	}
	if _, err := s.socket.Write(batch); err != nil {
		return fmt.Errorf("write to the server: %w", err)
	}
	return nil
}
