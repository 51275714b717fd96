package edge

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/webtransport-go"

	"github.com/dunlin-im/dunlin/edge/internal/gather"
	"github.com/dunlin-im/dunlin/edge/internal/session"
	"github.com/dunlin-im/dunlin/protocol"
)

func (f *fixture) context() context.Context {
	ctx, cancel := context.WithTimeout(f.t.Context(), patience)
	f.t.Cleanup(cancel)
	return ctx
}

// newUDPSocket stands for one of a phone's networks.
func newUDPSocket(t *testing.T) *quic.Transport {
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	transport := &quic.Transport{Conn: udp}
	t.Cleanup(func() { _ = errors.Join(transport.Close(), udp.Close()) })
	return transport
}

func (f *fixture) dialQUIC() *quic.Conn {
	secure := f.quicTLS()
	secure.ServerName = "localhost"
	conn, err := newUDPSocket(f.t).Dial(f.context(), net.UDPAddrFromAddrPort(f.server.Addr().AddrPort()), secure,
		&quic.Config{EnableDatagrams: true, EnableStreamResetPartialDelivery: true, RequireStreamCreditRelease: true})
	check(f.t, err)
	return conn
}

func TestWebTransportUsesTheConfiguredCertificate(t *testing.T) {
	t.Parallel()
	f := newFixture(t, variant{tls: true, webTransport: true}).start()
	if hashes := f.advertised().CertificateHashes; hashes != nil {
		t.Errorf("hashes are advertised beside a real certificate: %v", hashes)
	}
	f.signIn("alice").wantWorking()
}

func TestWebTransportWithSessionFlowControl(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pinnedWT).start()
	c, err := f.dialWebTransport(f.context(), &webtransport.Transport{Config: &webtransport.Config{MaxIncomingData: 64 << 10}}, nil)
	check(t, err)
	c.hello(tokenFor(t, "alice"))
	for range 3 { // more than either side's window
		c.send(frameOfSize(400_000))
		c.want(frameOfSize(400_000))
	}
}

func TestASessionSurvivesAChangeOfAddress(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pinnedWT).start()
	networks := []*quic.Transport{newUDPSocket(t), newUDPSocket(t)}
	conn := f.dialQUIC()
	c, err := f.dialWebTransport(f.context(), &webtransport.Transport{
		DialAddr: func(context.Context, string, *tls.Config, *quic.Config) (*quic.Conn, error) { return conn, nil },
	}, nil)
	check(t, err)
	c.hello(tokenFor(t, "alice"))

	for _, network := range networks {
		path, err := conn.AddPath(network)
		check(t, err)
		check(t, path.Probe(f.context()))
		// quic-go's client swaps its socket without the lock under which HTTP/3 read it
		// at set-up. Taking that lock here orders the two for the race detector.
		conn.ConnectionState()
		check(t, path.Switch())
		c.wantWorking()
		if got, want := conn.LocalAddr().String(), network.Conn.LocalAddr().String(); got != want {
			t.Fatalf("the connection is on %s, want %s", got, want)
		}
	}
}

func TestAQUICConnectionCarriesOneSession(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pinnedWT).start()
	dialer := &webtransport.Transport{Config: &webtransport.Config{MaxIncomingData: 1 << 20}}
	conn, err := dialer.NewClientConn(f.dialQUIC())
	check(t, err)
	for _, want := range []int{http.StatusOK, http.StatusBadRequest} {
		answer, _, err := conn.Dial(f.context(), f.advertised().WebTransportURL, nil) //nolint:bodyclose // the session owns it
		if answer == nil || answer.StatusCode != want {
			t.Fatalf("Dial = %+v, %v; want status %d", answer, err, want)
		}
	}
}

func TestAQUICPeerThatStopsShortOfAStreamIsClosed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pinnedWT)
	f.cfg.HelloTimeout = 500 * time.Millisecond
	withoutSession := f.start().dialQUIC()
	dialer := &webtransport.Transport{TLSClientConfig: f.quicTLS()}
	_, withoutStream, err := dialer.Dial(f.context(), f.advertised().WebTransportURL, nil) //nolint:bodyclose // the session owns it
	check(t, err)

	_, err = withoutStream.AcceptStream(f.context())
	if closed, ok := errors.AsType[*webtransport.SessionError](err); !ok || int(closed.ErrorCode) != int(protocol.CodeTimeout.Info().Close) {
		t.Errorf("the session ended with %v, want the status of a timeout", err)
	}
	await(t, "the connection to close", func() bool { return withoutSession.Context().Err() != nil })
}

func TestAClientThatClosesItsSideStillReadsTheReason(t *testing.T) {
	t.Parallel()
	c := newFixture(t, pinnedWT).start().dial()
	check(t, c.write(hello("garbage")))
	check(t, c.stream.Close())
	c.wantClose(protocol.CodeInvalidToken)
}

type recordedStream struct{ bytes.Buffer }

func (*recordedStream) SetWriteDeadline(time.Time) error { return nil }

func TestABusyEdgeWritesWhatItHoldsBeforeTheClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer, stream := gather.NewPacer(1), new(recordedStream)
		c := &webTransport{out: pacer.NewWriter(stream, patience, nil)}
		for range 2000 {
			c.out.Add(nil, 0)
		}
		time.Sleep(100 * time.Millisecond) // which makes that a high rate
		held, _ := c.Write(&session.Batch{Runs: [][]byte{[]byte("event\n")}, RunBytes: 6})
		sent, _ := c.Write(&session.Batch{Runs: [][]byte{[]byte("close\n")}, RunBytes: 6, Close: normalClosure})
		if !held || sent {
			t.Fatalf("Write reported %v for an event and %v for the close, which must be drained", held, sent)
		}
		if check(t, c.Drain()); stream.String() != "event\nclose\n" {
			t.Errorf("the stream has %q", stream)
		}
	})
}

func TestQUICKeepsALiveClientAndDropsAVanishedOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pinnedWT)
	f.cfg.PingInterval, f.cfg.IdleTimeout = 50*time.Millisecond, 700*time.Millisecond
	quiet := f.start().signIn("alice")

	network := newUDPSocket(t)
	vanishing, err := f.dialWebTransport(f.context(), &webtransport.Transport{
		DialAddr: func(ctx context.Context, _ string, secure *tls.Config, cfg *quic.Config) (*quic.Conn, error) {
			return network.Dial(ctx, net.UDPAddrFromAddrPort(f.server.Addr().AddrPort()), secure, cfg)
		},
	}, nil)
	check(t, err)
	vanishing.hello(tokenFor(t, "bob"))
	check(t, network.Close()) // sends nothing

	await(t, "bob's session to end", func() bool { return f.core.openCount() == 1 })
	quiet.wantWorking()
}

func TestWebTransportCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	f := newFixture(t, plainWS)
	f.cfg.DisableWebTransport = true
	if edge := f.start().advertised(); edge.WebTransportURL != "" || edge.CertificateHashes != nil || f.server.quic != nil {
		t.Errorf("WebTransport is on: %+v", edge)
	}
	f.signIn("alice").wantWorking()
}

func TestALiveClientThatAcceptsNoBytesIsCutOff(t *testing.T) {
	t.Parallel()
	f := newFixture(t, pinnedWT)
	f.cfg.PingInterval, f.cfg.IdleTimeout = 50*time.Millisecond, 500*time.Millisecond
	f.start().signIn("alice")
	f.core.deliver(frameOfSize(protocol.MaxQueueBytes/2), f.core.sessionOf("alice").ID)
	f.core.awaitNoSessions()
}
