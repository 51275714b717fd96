package edge

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/gobwas/ws"

	"github.com/dunlin-im/dunlin/protocol"
)

const handshake = "GET /connect HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
	"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nSec-WebSocket-Version: 13\r\n\r\n"

// rawClient writes WebSocket frames by hand and answers nothing by itself.
type rawClient struct {
	t    *testing.T
	conn net.Conn
	in   *bufio.Reader
}

func (f *fixture) dialTCP() net.Conn {
	conn, err := net.Dial("tcp", f.server.Addr().String())
	check(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	check(f.t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func (f *fixture) secured(conn net.Conn) net.Conn {
	if !f.tls {
		return conn
	}
	return tls.Client(conn, &tls.Config{RootCAs: f.roots, ServerName: "localhost"})
}

// signInRaw sends the handshake, hello and more in one write, and reads to ready.
func (f *fixture) signInRaw(conn net.Conn, more ...[]byte) *rawClient {
	f.t.Helper()
	conn = f.secured(conn)
	c := &rawClient{t: f.t, conn: conn, in: bufio.NewReader(conn)}
	c.write([]byte(handshake), textFrame(hello(tokenFor(f.t, "alice"))), slices.Concat(more...))
	answer, err := http.ReadResponse(c.in, nil)
	check(f.t, err)
	check(f.t, answer.Body.Close())
	if len(more) == 0 && protocol.TypeOf(c.want(ws.OpText)) != protocol.TypeReady {
		f.t.Fatal("the first frame is not ready")
	}
	return c
}

func clientFrame(op ws.OpCode, final bool, payload string) []byte {
	return ws.MustCompileFrame(ws.MaskFrame(ws.NewFrame(op, final, []byte(payload))))
}

func textFrame(payload string) []byte { return clientFrame(ws.OpText, true, payload) }

func (c *rawClient) write(pieces ...[]byte) {
	c.t.Helper()
	_, err := c.conn.Write(slices.Concat(pieces...))
	check(c.t, err)
}

func (c *rawClient) read() ws.Frame {
	c.t.Helper()
	header, err := ws.ReadHeader(c.in)
	check(c.t, err)
	payload := make([]byte, header.Length)
	_, err = io.ReadFull(c.in, payload)
	check(c.t, err)
	return ws.Frame{Header: header, Payload: payload}
}

func (c *rawClient) want(op ws.OpCode) []byte {
	c.t.Helper()
	frame := c.read()
	if frame.Header.OpCode != op || !frame.Header.Fin {
		c.t.Fatalf("got %+v with %.200q, want opcode %d", frame.Header, frame.Payload, op)
	}
	return frame.Payload
}

func (c *rawClient) wantPayload(op ws.OpCode, want string) {
	c.t.Helper()
	if got := c.want(op); string(got) != want {
		c.t.Fatalf("got %.200q, want %.200q", got, want)
	}
}

// wantClose passes over pings and pongs, and expects a close frame, the WebSocket
// close and the end of the stream.
func (c *rawClient) wantClose(code protocol.Code) {
	c.t.Helper()
	frame := c.read()
	for frame.Header.OpCode == ws.OpPing || frame.Header.OpCode == ws.OpPong {
		frame = c.read()
	}
	wantCloseFrame(c.t, string(frame.Payload), code)
	if status, reason := ws.ParseCloseFrameData(c.want(ws.OpClose)); int(status) != int(code.Info().Close) || reason != string(code) {
		c.t.Fatalf("closed with %d %q, want %s", status, reason, code)
	}
	if _, err := c.in.ReadByte(); !errors.Is(err, io.EOF) {
		c.t.Fatalf("after the close came %v, want the end of the stream", err)
	}
}

func TestFramesSentWithTheHandshakeAreNotLost(t *testing.T) {
	over(t, overTCP, func(t *testing.T, f *fixture) {
		// These overflow net/http's buffer, so that with TLS some wait inside it.
		var frames [][]byte
		var want []byte
		for n := range 150 {
			frames, want = append(frames, textFrame(numbered(n, 100))), append(want, numbered(n, 100)+"\n"...)
		}
		c := f.start().signInRaw(f.dialTCP(), frames...)
		_, got, _ := bytes.Cut(c.want(ws.OpText), []byte{'\n'})
		for len(got) < len(want) {
			got = append(got, c.want(ws.OpText)...)
		}
		if !bytes.Equal(got, want) {
			t.Errorf("the echoes differ from what was sent")
		}
	})
}

// trickle sends one byte a packet.
type trickle struct{ net.Conn }

func (c trickle) Write(p []byte) (int, error) {
	for i := range p {
		if _, err := c.Conn.Write(p[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(p), nil
}

func TestFragmentsPingsAndCloseByTheByte(t *testing.T) {
	over(t, overTCP, func(_ *testing.T, f *fixture) {
		c := f.start().signInRaw(trickle{f.dialTCP()})
		c.write(clientFrame(ws.OpText, false, `"one `), clientFrame(ws.OpPing, true, "anyone?"))
		c.wantPayload(ws.OpPong, "anyone?")
		c.write(clientFrame(ws.OpPong, true, "unasked"), clientFrame(ws.OpContinuation, false, `frame"`), clientFrame(ws.OpContinuation, true, ""))
		c.wantPayload(ws.OpText, "\"one frame\"\n")

		c.write(clientFrame(ws.OpClose, true, string(ws.NewCloseFrameBody(ws.StatusGoingAway, "bye"))))
		c.wantPayload(ws.OpClose, string(ws.NewCloseFrameBody(ws.StatusGoingAway, "")))
		_ = c.conn.Close()
		f.core.awaitNoSessions()
	})
}

func TestWrongFramingClosesWithTheReason(t *testing.T) {
	over(t, overTCP, func(t *testing.T, f *fixture) {
		f.start()
		var huge bytes.Buffer
		check(t, ws.WriteHeader(&huge, ws.Header{Fin: true, OpCode: ws.OpText, Masked: true, Length: 1 << 40}))
		for _, tt := range []struct {
			name  string
			input []byte
			want  protocol.Code
		}{
			{"a binary message", clientFrame(ws.OpBinary, true, "{}"), protocol.CodeMalformed},
			{"no mask", ws.MustCompileFrame(ws.NewTextFrame([]byte("{}"))), protocol.CodeMalformed},
			{"only the header of a huge message", huge.Bytes(), protocol.CodeTooLarge},
		} {
			t.Run(tt.name, func(t *testing.T) {
				c := f.signInRaw(f.dialTCP())
				c.t = t
				c.write(tt.input)
				c.wantClose(tt.want)
			})
		}
	})
}

func TestAllThatOneCallDeliversIsOneMessage(t *testing.T) {
	over(t, overTCP, func(_ *testing.T, f *fixture) {
		c := f.start().signInRaw(f.dialTCP())
		id := f.core.sessionOf("alice").ID
		f.core.edge.Deliver(append(deliveryOf("ack\n", id), deliveryOf("echo\n", id)...))
		c.wantPayload(ws.OpText, "ack\necho\n")
	})
}

func TestPongsKeepAConnectionThatSilenceLoses(t *testing.T) {
	over(t, overTCP, func(t *testing.T, f *fixture) {
		f.cfg.PingInterval, f.cfg.IdleTimeout = 20*time.Millisecond, 700*time.Millisecond
		answering := f.start().signIn("bob")
		heard := make(chan string)
		go func() { // the library answers pings while it reads
			line, _ := answering.lines.ReadString('\n')
			heard <- line
		}()

		silent := f.signInRaw(f.dialTCP())
		silent.want(ws.OpPing)
		silent.wantClose(protocol.CodeTimeout)

		answering.send(`"still here"`)
		if line := <-heard; line != "\"still here\"\n" {
			t.Errorf("the client that answered pings got %q", line)
		}
	})
}

func TestAPingFloodIsBoundedByTheQueue(t *testing.T) {
	over(t, []variant{plainWS, secureWS}, func(t *testing.T, f *fixture) {
		f.cfg.FlushTimeout = 50 * time.Millisecond
		c := f.start().signInRaw(f.dialTCP())
		pings := bytes.Repeat(clientFrame(ws.OpPing, true, strings.Repeat("p", 125)), 1000)
		var err error
		for err == nil {
			_, err = c.conn.Write(pings)
		}
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			t.Fatal("the edge took pings without end")
		}
		f.core.awaitNoSessions()
	})
}

func TestTheClosingHandshakeCompletes(t *testing.T) {
	over(t, overTCP, func(t *testing.T, f *fixture) {
		check(t, f.start().signIn("alice").socket.Close(websocket.StatusNormalClosure, "done"))
		f.core.awaitNoSessions()
	})
}

func TestAClientThatIgnoresTheCloseIsCutOff(t *testing.T) {
	over(t, overTCP, func(_ *testing.T, f *fixture) {
		f.cfg.Linger = 50 * time.Millisecond
		c := f.start().signInRaw(f.dialTCP())
		c.write(clientFrame(ws.OpBinary, true, ""))
		c.wantClose(protocol.CodeMalformed)
		f.core.awaitNoSessions()
	})
}

func TestReadingGoesOnWhileWritersYield(t *testing.T) {
	over(t, overTCP, func(_ *testing.T, f *fixture) {
		c := f.start().signIn("alice")
		for range 50 {
			f.server.yield(0)
			c.wantWorking()
		}
	})
}
