package dunlin_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// hangLimit turns a hang into a failure. No test depends on its length.
const hangLimit = 20 * time.Second

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fakeServer accepts both transports on loopback, and leaves the talking to the test.
type fakeServer struct {
	t       *testing.T
	ctx     context.Context
	url     string
	udp     net.Addr
	edge    atomic.Pointer[protocol.Edge]
	sockets chan *peer
	// listed, if set, is the list of edges in place of edge.
	listed   atomic.Pointer[[]protocol.Edge]
	draining atomic.Bool
	// die closes the TCP port.
	die func()
}

func newFakeServer(t *testing.T) *fakeServer {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	f := &fakeServer{t: t, ctx: ctx, sockets: make(chan *peer, 16)}

	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	overQUIC := &webtransport.Server{H3: &http3.Server{TLSConfig: http3.ConfigureTLSConfig(&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
	})}}
	overQUIC.H3.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if session, err := overQUIC.Upgrade(w, r); err == nil {
			if stream, err := session.AcceptStream(ctx); err == nil {
				f.offer(stream, func() { _ = session.CloseWithError(0, "") }, session.RemoteAddr)
			}
		}
	})
	udp := must(net.ListenPacket("udp", "127.0.0.1:0"))
	var serving sync.WaitGroup
	serving.Go(func() { _ = overQUIC.Serve(udp) })

	mux := http.NewServeMux()
	mux.HandleFunc(protocol.EdgesPath, func(w http.ResponseWriter, _ *http.Request) {
		protocol.WriteJSON(w, http.StatusOK, protocol.EdgeList{Edges: *cmp.Or(f.listed.Load(), &[]protocol.Edge{*f.edge.Load()})})
	})
	mux.HandleFunc(protocol.ReadyPath, func(w http.ResponseWriter, _ *http.Request) {
		if f.draining.Load() {
			protocol.WriteError(w, refusal(protocol.CodeShuttingDown))
		} else {
			protocol.WriteJSON(w, http.StatusOK, protocol.Health{})
		}
	})
	mux.HandleFunc("/v1/channels", func(w http.ResponseWriter, _ *http.Request) {
		protocol.WriteJSON(w, http.StatusOK, protocol.Channel{Name: f.url})
	})
	mux.HandleFunc(protocol.ConnectPath, func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			f.offer(websocket.NetConn(ctx, conn, websocket.MessageText), func() { _ = conn.CloseNow() }, nil)
		}
	})
	overTCP := httptest.NewServer(mux)
	t.Cleanup(func() {
		cancel()
		overTCP.Close()
		// The library's Close races with a Serve that has only just begun.
		udp.Close()
		serving.Wait()
		_ = overQUIC.Close()
	})

	digest := sha256.Sum256(der)
	f.url, f.udp, f.die = overTCP.URL, udp.LocalAddr(), overTCP.Close
	f.edge.Store(&protocol.Edge{
		URL:               overTCP.URL,
		WebSocketURL:      "ws://" + overTCP.Listener.Addr().String() + protocol.ConnectPath,
		CertificateHashes: []protocol.CertificateHash{{Algorithm: protocol.HashSHA256, Value: digest[:]}},
	})
	f.advertiseUDP(f.udp)
	return f
}

func (f *fakeServer) advertiseUDP(address net.Addr) {
	edge := *f.edge.Load()
	edge.WebTransportURL = "https://" + address.String() + protocol.ConnectPath
	f.edge.Store(&edge)
}

// offer hands the test a socket that has said hello, and holds it until the test ends.
func (f *fakeServer) offer(stream io.ReadWriter, drop func(), remote func() net.Addr) {
	defer drop()
	p := &peer{t: f.t, stream: stream, lines: bufio.NewScanner(stream), drop: drop, remote: remote}
	p.lines.Buffer(nil, protocol.MaxFrameBytes)
	if p.lines.Scan() && protocol.UnmarshalRequest(p.lines.Bytes(), &p.hello) == nil {
		f.sockets <- p
		<-f.ctx.Done()
	}
}

func (f *fakeServer) start(config dunlin.Config, options dunlin.Options) *dunlin.Conn {
	config.URL = f.url
	if options.MaxBackoff == 0 {
		options.MaxBackoff = time.Millisecond
	}
	conn := must(must(dunlin.New(config)).Start(options))
	f.t.Cleanup(conn.Close)
	return conn
}

// connect starts a fresh device whose one channel, "a", is at seq 5.
func (f *fakeServer) connect(options dunlin.Options) (*dunlin.Conn, *peer) {
	f.t.Helper()
	conn := f.start(dunlin.Config{Token: "token"}, options)
	p := f.accept()
	p.ready("e1", time.Hour)
	p.synced(p.sync(), protocol.SyncedFrame{NewChannels: []protocol.Channel{{ID: "a", JoinedSeq: 1, Seq: 5}}})
	if err := conn.WaitReady(f.ctx); err != nil {
		f.t.Fatal(err)
	}
	return conn, p
}

func (f *fakeServer) accept() *peer {
	f.t.Helper()
	select {
	case p := <-f.sockets:
		return p
	case <-f.ctx.Done():
		f.t.Fatal("no client said hello")
		return nil
	}
}

// peer is the server's end of one socket.
type peer struct {
	t      *testing.T
	hello  protocol.HelloFrame
	stream io.Writer
	lines  *bufio.Scanner
	drop   func()
	remote func() net.Addr
}

func (p *peer) write(frames ...any) {
	p.t.Helper()
	var data []byte
	for _, frame := range frames {
		data = must(protocol.AppendFrame(data, frame))
	}
	if _, err := p.stream.Write(data); err != nil {
		p.t.Fatal(err)
	}
}

// expect reads the next frame as strictly as a server does, answering pings on the way.
func expect[T any](p *peer, want protocol.FrameType) (frame T) {
	p.t.Helper()
	for p.lines.Scan() {
		got := protocol.TypeOf(p.lines.Bytes())
		if got == protocol.TypePing && want != got {
			p.write(protocol.Header{Type: protocol.TypePong})
			continue
		}
		if err := protocol.UnmarshalRequest(p.lines.Bytes(), &frame); got != want || err != nil {
			p.t.Fatalf("the client sent %s, want a %s: %v", p.lines.Bytes(), want, err)
		}
		return frame
	}
	p.t.Fatalf("the client sent no %s: %v", want, p.lines.Err())
	return frame
}

func (p *peer) sync() protocol.SyncFrame {
	p.t.Helper()
	return expect[protocol.SyncFrame](p, protocol.TypeSync)
}

func (p *peer) send() protocol.SendFrame {
	p.t.Helper()
	return expect[protocol.SendFrame](p, protocol.TypeSend)
}

func (p *peer) ready(epoch string, lifetime time.Duration) {
	p.write(protocol.ReadyFrame{Header: protocol.Header{Type: protocol.TypeReady}, UserID: "me", Epoch: epoch, ExpiresInMS: lifetime.Milliseconds()})
}

func (p *peer) synced(request protocol.SyncFrame, page protocol.SyncedFrame) {
	page.Header = protocol.Header{Type: protocol.TypeSynced, ID: request.ID}
	p.write(page)
}

func (p *peer) ack(id *int64, seq uint64) {
	p.write(protocol.AckFrame{Header: protocol.Header{Type: protocol.TypeAck, ID: id}, ChannelID: "a", Seq: seq})
}

// messages writes the events of channel "a" from one seq to another.
func (p *peer) messages(from, to uint64) {
	var frames []any
	for seq := from; seq <= to; seq++ {
		frames = append(frames, protocol.Event{Type: protocol.TypeMessage, Message: protocol.Message{ChannelID: "a", Seq: seq}})
	}
	p.write(frames...)
}

// next returns the next update of one type that passes the test, skipping all others.
func next[T dunlin.Update](f *fakeServer, conn *dunlin.Conn, wanted func(T) bool) T {
	f.t.Helper()
	for {
		update, err := conn.Next(f.ctx)
		if err != nil {
			f.t.Fatalf("no %T came: %v", *new(T), err)
		}
		if update, ok := update.(T); ok && (wanted == nil || wanted(update)) {
			return update
		}
	}
}

func (f *fakeServer) wantEvents(conn *dunlin.Conn, from, to uint64) {
	f.t.Helper()
	for seq := from; seq <= to; seq++ {
		if event := next[dunlin.Event](f, conn, nil); event.Seq != seq {
			f.t.Fatalf("got seq %d, want %d", event.Seq, seq)
		}
	}
}

// roundTrip proves that a socket works in both directions.
func (f *fakeServer) roundTrip(conn *dunlin.Conn, p *peer) {
	f.t.Helper()
	pending := must(conn.Enqueue(text("hi")))
	p.ack(p.send().ID, 1)
	if _, err := pending.Wait(f.ctx); err != nil {
		f.t.Fatal(err)
	}
}

func text(text string) protocol.SendRequest { return protocol.SendRequest{ChannelID: "a", Text: text} }

func onEachTransport(t *testing.T, test func(*testing.T, *fakeServer, dunlin.Transport)) {
	t.Parallel()
	for _, transport := range []dunlin.Transport{dunlin.WebTransport, dunlin.WebSocket} {
		t.Run(string(transport), func(t *testing.T) {
			t.Parallel()
			test(t, newFakeServer(t), transport)
		})
	}
}
