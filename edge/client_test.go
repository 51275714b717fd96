package edge

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/quic-go/webtransport-go"

	"github.com/dunlin-im/dunlin/protocol"
)

// client is a connection over either transport.
type client struct {
	t      *testing.T
	lines  *bufio.Reader
	write  func(text string) error
	hangUp func()

	socket  *websocket.Conn // over WebSocket only
	session *webtransport.Session
	stream  *webtransport.Stream
}

// dial connects to the URL that the edge advertises.
func (f *fixture) dial() *client {
	f.t.Helper()
	c, err := f.tryDial(nil)
	check(f.t, err)
	return c
}

func (f *fixture) tryDial(header http.Header) (*client, error) {
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	f.t.Cleanup(cancel)
	if f.webTransport {
		return f.dialWebTransport(ctx, new(webtransport.Transport), header)
	}
	//nolint:bodyclose // the library closes it
	socket, _, err := websocket.Dial(ctx, f.advertised().WebSocketURL, &websocket.DialOptions{HTTPClient: f.http, HTTPHeader: header})
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(protocol.MaxFrameBytes)
	c := &client{
		t:      f.t,
		socket: socket,
		lines:  bufio.NewReader(&messageReader{ctx: ctx, socket: socket}),
		write:  func(text string) error { return socket.Write(ctx, websocket.MessageText, []byte(text)) },
		hangUp: func() { _ = socket.CloseNow() },
	}
	f.t.Cleanup(c.hangUp)
	return c, nil
}

// messageReader joins messages, each of which must be text and end a frame.
type messageReader struct {
	ctx    context.Context
	socket *websocket.Conn
	unread bytes.Buffer
}

func (r *messageReader) Read(p []byte) (int, error) {
	if r.unread.Len() == 0 {
		kind, message, err := r.socket.Read(r.ctx)
		if err != nil {
			return 0, err
		}
		if kind != websocket.MessageText || !bytes.HasSuffix(message, []byte{'\n'}) {
			return 0, fmt.Errorf("a %v of %d bytes does not hold whole frames", kind, len(message))
		}
		r.unread.Write(message)
	}
	return r.unread.Read(p)
}

// quicTLS trusts the advertised hashes if there are any, as a browser would.
func (f *fixture) quicTLS() *tls.Config {
	hashes := f.advertised().CertificateHashes
	if len(hashes) == 0 {
		return &tls.Config{RootCAs: f.roots, NextProtos: []string{"h3"}}
	}
	return &tls.Config{NextProtos: []string{"h3"}, InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		sum := sha256.Sum256(state.PeerCertificates[0].Raw)
		if !slices.ContainsFunc(hashes, func(h protocol.CertificateHash) bool { return bytes.Equal(h.Value, sum[:]) }) {
			return errors.New("the certificate's hash was not advertised")
		}
		return nil
	}}
}

func (f *fixture) dialWebTransport(ctx context.Context, dialer *webtransport.Transport, header http.Header) (*client, error) {
	dialer.TLSClientConfig = f.quicTLS()
	_, session, err := dialer.Dial(ctx, f.advertised().WebTransportURL, header) //nolint:bodyclose // the session owns it
	if err != nil {
		return nil, err
	}
	c := &client{t: f.t, session: session, hangUp: func() { _ = session.CloseWithError(0, "") }}
	f.t.Cleanup(c.hangUp)
	if c.stream, err = session.OpenStreamSync(ctx); err != nil {
		return nil, err
	}
	c.lines = bufio.NewReader(c.stream)
	c.write = func(text string) error {
		_, err := io.WriteString(c.stream, text)
		return err
	}
	// The server learns of a stream from its first bytes.
	return c, errors.Join(c.stream.SetDeadline(time.Now().Add(patience)), c.write("\n"))
}

func hello(token string) string { return fmt.Sprintf(`{"type":"hello","token":%q}`, token) }

func refresh(id int, token string) string {
	return fmt.Sprintf(`{"type":"refresh","id":%d,"token":%q}`, id, token)
}

// frameOfSize returns a frame that is size bytes long without its newline.
func frameOfSize(size int) string {
	const start, end = `{"type":"send","text":"`, `"}`
	return start + strings.Repeat("x", size-len(start)-len(end)) + end
}

func (f *fixture) signIn(user string) *client {
	f.t.Helper()
	return f.dial().hello(tokenFor(f.t, user))
}

func (c *client) hello(token string) *client {
	c.t.Helper()
	c.send(hello(token))
	c.wantType(protocol.TypeReady)
	return c
}

// send writes frames in one message, or one write to the stream.
func (c *client) send(frames ...string) {
	c.t.Helper()
	check(c.t, c.write(strings.Join(frames, "\n")+"\n"))
}

func (c *client) next() string {
	c.t.Helper()
	line, err := c.lines.ReadString('\n')
	if err != nil {
		c.t.Fatalf("read a frame: %v, after %.80q", err, line)
	}
	return strings.TrimSuffix(line, "\n")
}

func (c *client) want(frames ...string) {
	c.t.Helper()
	for _, want := range frames {
		if got := c.next(); got != want {
			c.t.Fatalf("got frame %.200q, want %.200q", got, want)
		}
	}
}

func (c *client) wantType(want protocol.FrameType) string {
	c.t.Helper()
	frame := c.next()
	if protocol.TypeOf([]byte(frame)) != want {
		c.t.Fatalf("got frame %.200q, want type %s", frame, want)
	}
	return frame
}

// wantWorking proves that the connection still carries frames both ways.
func (c *client) wantWorking() {
	c.t.Helper()
	c.send(`{"type":"ping"}`)
	c.want(`{"type":"ping"}`)
}

// wantError expects a refusal of request id that leaves the connection open.
func (c *client) wantError(id int64, code protocol.Code) {
	c.t.Helper()
	frame := c.wantType(protocol.TypeError)
	if got := decode[protocol.ErrorFrame](c.t, frame); got.Code != code || got.ID == nil || *got.ID != id || got.CloseCode != 0 {
		c.t.Fatalf("got %s, want %s for request %d", frame, code, id)
	}
}

func (c *client) wantClose(code protocol.Code) {
	c.t.Helper()
	c.wantCloseIn(c.next(), code)
}

// wantCloseIn expects frame to be a close frame, and the transport's close to follow.
func (c *client) wantCloseIn(frame string, code protocol.Code) {
	c.t.Helper()
	wantCloseFrame(c.t, frame, code)
	rest, err := c.lines.ReadString('\n')
	closed := errors.Is(err, io.EOF)
	if c.socket != nil {
		closed = websocket.CloseStatus(err) == websocket.StatusCode(code.Info().Close)
	}
	if rest != "" || !closed {
		c.t.Fatalf("after the close frame came %.80q and %v", rest, err)
	}
	c.hangUp()
}

func wantCloseFrame(t *testing.T, frame string, code protocol.Code) {
	t.Helper()
	if got := decode[protocol.ErrorFrame](t, frame); got.Code != code || got.CloseCode != code.Info().Close || got.Detail == "" {
		t.Fatalf("got frame %.200q, want a close with %s", frame, code)
	}
}
