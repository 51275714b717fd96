package edge

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/quic-go/webtransport-go"
	"golang.org/x/time/rate"

	"github.com/dunlin-im/dunlin/edge/internal/admission"
	"github.com/dunlin-im/dunlin/edge/internal/gather"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// A connection needs two bidirectional streams, the request and the session's
	// own, and HTTP/3's three unidirectional ones. The rest is slack for the
	// reserved streams that browsers send.
	maxQUICStreams    = 4
	maxQUICUniStreams = 8
	// quicReceiveWindow bounds the unread input of a connection.
	quicReceiveWindow = protocol.MaxFrameBytes
	// unverifiedHandshakeRate is how many handshakes a second may start before
	// clients must prove their address, which costs them a round trip.
	unverifiedHandshakeRate = 1000
)

// quicServer accepts QUIC connections and speaks HTTP/3 on them.
type quicServer struct {
	*webtransport.Server
	udp       *net.UDPConn
	transport *quic.Transport
	listener  *quic.EarlyListener
	pacer     *gather.Pacer
	serving   sync.WaitGroup
}

// quicPeer is one QUIC connection. It may carry one session in its life.
type quicPeer struct {
	claimed atomic.Bool
	hangUp  *time.Timer // runs whenever there is no session
	visit   *admission.Visit
}

type quicPeerKey struct{}

func peerOf(r *http.Request) *quicPeer { return r.Context().Value(quicPeerKey{}).(*quicPeer) }

func watchPeer(ctx context.Context, conn *quic.Conn, patience time.Duration, gate *admission.Gate) context.Context {
	hangUp := func() { _ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "") }
	// No proxy writes headers into QUIC, so the address is always the packets' own.
	peer := &quicPeer{hangUp: time.AfterFunc(patience, hangUp), visit: gate.Enter(conn.RemoteAddr().String(), hangUp)}
	context.AfterFunc(conn.Context(), func() {
		peer.hangUp.Stop()
		peer.visit.Leave()
	})
	return context.WithValue(ctx, quicPeerKey{}, peer)
}

// listenQUIC takes ownership of udp if it succeeds. Nothing is accepted until start.
func listenQUIC(cfg Config, udp *net.UDPConn, certificates certificateSource, gate *admission.Gate) (*quicServer, error) {
	// This variable is quic-go's only switch for a line that it prints outside our log.
	if err := os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true"); err != nil {
		return nil, fmt.Errorf("configure QUIC: %w", err)
	}
	unverified := rate.NewLimiter(unverifiedHandshakeRate, unverifiedHandshakeRate)
	transport := &quic.Transport{Conn: udp, VerifySourceAddress: func(net.Addr) bool { return !unverified.Allow() }}
	if len(cfg.ResetSecret) > 0 {
		key, err := hkdf.Key(sha256.New, cfg.ResetSecret, nil, "dunlin stateless reset", len(quic.StatelessResetKey{}))
		if err != nil {
			return nil, fmt.Errorf("derive QUIC's reset key: %w", err)
		}
		transport.StatelessResetKey = (*quic.StatelessResetKey)(key)
	}
	listener, err := transport.ListenEarly(http3.ConfigureTLSConfig(&tls.Config{GetCertificate: certificates}), &quic.Config{
		MaxIdleTimeout:                   cfg.IdleTimeout,
		KeepAlivePeriod:                  cfg.PingInterval,
		MaxIncomingStreams:               maxQUICStreams,
		MaxIncomingUniStreams:            maxQUICUniStreams,
		MaxStreamReceiveWindow:           quicReceiveWindow,
		MaxConnectionReceiveWindow:       quicReceiveWindow,
		EnableDatagrams:                  true,
		EnableStreamResetPartialDelivery: true,
		RequireStreamCreditRelease:       true,
	})
	if err != nil {
		_ = transport.Close()
		return nil, fmt.Errorf("listen for QUIC: %w", err)
	}
	server := &webtransport.Server{
		Config:      &webtransport.Config{MaxIncomingStreams: 1, MaxIncomingData: quicReceiveWindow},
		CheckOrigin: func(*http.Request) bool { return true }, // the route has checked it
		H3: &http3.Server{
			MaxHeaderBytes:    maxHeaderBytes,
			ReadHeaderTimeout: cfg.HelloTimeout,
			ConnContext: func(ctx context.Context, conn *quic.Conn) context.Context {
				return watchPeer(ctx, conn, cfg.HelloTimeout, gate)
			},
		},
	}
	return &quicServer{Server: server, udp: udp, transport: transport, listener: listener, pacer: gather.NewPacer(runtime.GOMAXPROCS(0))}, nil
}

func (q *quicServer) start(handler http.Handler) {
	q.H3.Handler = handler
	q.serving.Go(func() {
		for {
			conn, err := q.listener.Accept(context.Background())
			if err != nil {
				return
			}
			q.serving.Go(func() {
				if q.ServeQUICConn(conn) != nil {
					_ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeInternalError), "")
				}
			})
		}
	})
}

func (q *quicServer) stopAccepting() { _ = q.listener.Close() }

// stop closes every connection, while the socket can still tell their peers.
func (q *quicServer) stop() {
	q.stopAccepting()
	_ = q.Close()
	_ = q.transport.Close()
	_ = q.udp.Close()
	q.serving.Wait()
}
