// Package edge is where clients connect. It ends TLS, checks tokens, frames bytes
// over WebSocket and WebTransport, and passes frames and REST calls to a core.
//
// Invariant: an edge knows no channels and stores nothing. All that it has of a
// core is a [relay.Link].
package edge

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/edge/internal/admission"
	"github.com/dunlin-im/dunlin/edge/internal/certs"
	"github.com/dunlin-im/dunlin/edge/internal/session"
	"github.com/dunlin-im/dunlin/edge/internal/socket"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// certificateSource picks the certificate for a handshake.
type certificateSource = func(*tls.ClientHelloInfo) (*tls.Certificate, error)

// Server is a running edge.
type Server struct {
	cfg       Config
	addr      *net.TCPAddr
	origins   originPolicy
	gate      *admission.Gate
	proxies   admission.Proxies
	hub       *session.Hub
	http      *httpServer
	neighbour relay.Neighbour
	errors    telemetry.Counters[protocol.Code]

	// Each of these is nil when it is not in use.
	poller     *socket.Poller
	quic       *quicServer
	acme       *certs.ACME
	selfSigned *certs.SelfSigned

	draining atomic.Bool
	// handlers is read-locked by every request, and locked for good by Shutdown.
	handlers    sync.RWMutex
	shutdown    sync.Once
	shutdownErr error
}

// noNeighbour stands for cores that have processors of their own.
type noNeighbour struct{}

func (noNeighbour) InputWaited(time.Duration) {}
func (noNeighbour) Wrote(time.Duration)       {}

// Listen binds one port, for TCP and UDP, and serves on it until Shutdown. It calls
// cores.Connect only once nothing else can fail.
func Listen(cfg Config, cores relay.Connector) (*Server, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	if cfg.Verifier == nil {
		return nil, errors.New("an edge needs a token verifier")
	}
	cfg = cfg.withDefaults()
	tcp, udp, err := bind(cfg)
	if err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, addr: tcp.Addr().(*net.TCPAddr), origins: newOriginPolicy(cfg), gate: admission.NewGate(cfg.addressLimits()), errors: cfg.Telemetry.Errors("edge")}
	s.proxies, _ = admission.ParseProxies(cfg.TrustedProxies) // Validate has read them
	if s.neighbour, _ = cores.(relay.Neighbour); s.neighbour == nil {
		s.neighbour = noNeighbour{}
	}
	certificates, err := s.prepare(udp)
	if err != nil {
		s.stopACME()
		s.stopPoller()
		_ = tcp.Close()
		if udp != nil {
			_ = udp.Close()
		}
		return nil, err
	}

	if cfg.hidesClients() {
		cfg.Logger.Warn("every client has the proxy's address in the audit log, and no address has a rate limit: list the proxy in --trusted-proxy")
	}
	s.hub = session.NewHub(session.Config{
		Verifier:     cfg.Verifier,
		Logger:       cfg.Logger,
		Telemetry:    cfg.Telemetry,
		Yield:        s.yield,
		HelloTimeout: cfg.HelloTimeout,
		PingInterval: cfg.PingInterval,
		IdleTimeout:  cfg.IdleTimeout,
		FlushTimeout: cfg.FlushTimeout,
		Linger:       cfg.Linger,
	}, cores)
	s.http = startHTTP(cfg, tcp, certificates, s.origins.withCORS(s.handler(s.serveTCP)), &visitors{gate: s.gate, proxies: s.proxies, visits: make(map[net.Conn]*admission.Visit)})
	if s.quic != nil {
		s.quic.start(s.handler(s.serveWebTransport))
	}
	return s, nil
}

// prepare does the steps that can fail. It returns the certificates for TCP, which
// are nil for plain HTTP.
func (s *Server) prepare(udp *net.UDPConn) (certificates certificateSource, err error) {
	if !s.cfg.withoutPoller {
		if s.poller, err = socket.NewPoller(s.neighbour.InputWaited); err != nil {
			return nil, err
		}
	}
	switch {
	case s.cfg.usesACME():
		if s.acme, err = certs.StartACME(s.cfg.ACME, s.addr, s.cfg.Logger); err != nil {
			return nil, err
		}
		certificates = s.acme.GetCertificate
	case s.cfg.endsTLS():
		files, err := certs.LoadFiles(s.cfg.TLSCertFile, s.cfg.TLSKeyFile, s.cfg.Logger)
		if err != nil {
			return nil, err
		}
		certificates = files.GetCertificate
	}
	if udp != nil {
		forQUIC := certificates
		if forQUIC == nil {
			s.selfSigned = certs.NewSelfSigned(s.cfg.certificateClock)
			forQUIC = s.selfSigned.GetCertificate
		}
		s.quic, err = listenQUIC(s.cfg, udp, forQUIC, s.gate)
	}
	return certificates, err
}

// yield lets other goroutines run, and readers with input waiting be among them.
func (s *Server) yield(busy time.Duration) {
	s.neighbour.Wrote(busy)
	if s.poller != nil {
		s.poller.Nudge()
	}
	runtime.Gosched()
}

// Addr returns the bound address, whose port is the same for TCP and UDP.
func (s *Server) Addr() *net.TCPAddr { return s.addr }

// URL returns the base URL at which the port is reached directly, past any proxy.
// Its host is the first ACME domain, or else the bound address, with localhost
// standing for all addresses.
func (s *Server) URL() string {
	scheme, host := "http", s.addr.IP.String()
	if s.cfg.endsTLS() {
		scheme = "https"
	}
	if s.cfg.usesACME() {
		host = s.cfg.ACME.Domains[0]
	} else if s.addr.IP.IsUnspecified() {
		host = "localhost"
	}
	return scheme + "://" + net.JoinHostPort(host, strconv.Itoa(s.addr.Port))
}

// Shutdown stops accepting, lets REST calls finish, and flushes and closes every
// session with shutting_down. If ctx ends first it cuts off whatever is left and
// returns an error. Either way, the link gets no call after it returns.
func (s *Server) Shutdown(ctx context.Context) error {
	s.shutdown.Do(func() { s.shutdownErr = s.stop(ctx) })
	return s.shutdownErr
}

func (s *Server) stop(ctx context.Context) error {
	s.stopACME()
	if s.quic != nil {
		s.quic.stopAccepting()
	}
	callsDone := make(chan struct{})
	go func() {
		defer close(callsDone)
		s.http.shutdown(ctx)
	}()
	// Sessions stay a moment for the events of the last calls, but one slow call
	// must not use up the time that they need to close.
	select {
	case <-callsDone:
	case <-time.After(s.cfg.Linger):
	}
	s.hub.CloseAll()

	aborted := make(chan struct{})
	cancelAbort := context.AfterFunc(ctx, func() {
		defer close(aborted)
		s.hub.AbortAll()
		if s.quic != nil {
			_ = s.quic.Close()
		}
	})
	<-callsDone
	s.handlers.Lock()
	s.hub.Stop()
	var err error
	if !cancelAbort() {
		<-aborted
		err = fmt.Errorf("stop the edge without cutting off clients: %w", context.Cause(ctx))
	}
	s.stopPoller()
	if s.quic != nil {
		s.quic.stop()
	}
	return err
}

func (s *Server) stopACME() {
	if s.acme != nil {
		s.acme.Close()
	}
}

func (s *Server) stopPoller() {
	if s.poller != nil {
		s.poller.Close()
	}
}
