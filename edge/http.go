package edge

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/dunlin-im/dunlin/edge/internal/certs"
	"github.com/dunlin-im/dunlin/edge/internal/socket"
	"github.com/dunlin-im/dunlin/protocol"
)

// maxHeaderBytes bounds a request's headers. It fits the longest token.
const maxHeaderBytes = 2 * protocol.MaxHelloBytes

// httpServer serves the TCP port.
type httpServer struct {
	server  http.Server
	serving sync.WaitGroup
	// limitTransfers keeps large files from holding up a shutdown.
	limitTransfers context.CancelFunc

	mu       sync.Mutex
	stopping bool
	// unused is the connections that have sent no request, for each of which
	// net/http's Shutdown would wait five seconds.
	unused map[net.Conn]struct{}
}

func newHTTPServer(cfg Config, handler http.Handler) *httpServer {
	stopping, stop := context.WithCancel(context.Background())
	h := &httpServer{limitTransfers: stop, unused: make(map[net.Conn]struct{})}
	h.server = http.Server{
		Handler:           withTransfers(stopping, cfg, handler),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: cfg.HelloTimeout,
		ReadTimeout:       cfg.IdleTimeout,
		WriteTimeout:      2 * cfg.IdleTimeout, // counted from the headers, so it spans the body too
		IdleTimeout:       cfg.IdleTimeout,
		ErrorLog:          slog.NewLogLogger(httpLog{cfg.Logger.Handler()}, slog.LevelError),
	}
	return h
}

// startHTTP serves plain HTTP if certificates is nil.
func startHTTP(cfg Config, tcp *net.TCPListener, certificates certificateSource, handler http.Handler, unsigned *visitors) *httpServer {
	h := newHTTPServer(cfg, handler)
	h.server.ConnContext = unsigned.arrive
	h.server.ConnState = func(conn net.Conn, state http.ConnState) {
		if h.track(conn, state); state == http.StateHijacked || state == http.StateClosed {
			unsigned.depart(conn)
		}
	}
	var listener net.Listener = socket.Listener{TCPListener: tcp}
	if certificates != nil {
		secure := &tls.Config{
			GetCertificate: certificates,
			MinVersion:     tls.VersionTLS12,
			NextProtos:     []string{"h2", "http/1.1"},
			// A client acts only on a whole message, so small records gain it nothing.
			DynamicRecordSizingDisabled: true,
		}
		if cfg.usesACME() {
			secure.NextProtos = append(secure.NextProtos, certs.ChallengeProtocol)
		}
		listener = tls.NewListener(listener, secure)
	}
	h.serving.Go(func() {
		if err := h.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			cfg.Logger.Error("stopped accepting connections", "error", err)
		}
	})
	return h
}

func (h *httpServer) track(conn net.Conn, state http.ConnState) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case state != http.StateNew:
		delete(h.unused, conn)
	case h.stopping:
		_ = conn.Close()
	default:
		h.unused[conn] = struct{}{}
	}
}

// shutdown stops accepting and waits for calls in progress, cutting them off when
// ctx ends. It does not touch WebSockets.
func (h *httpServer) shutdown(ctx context.Context) {
	h.mu.Lock()
	// The lock keeps these from becoming WebSockets, which only their readers may close.
	for conn := range h.unused {
		_ = conn.Close()
	}
	h.stopping, h.unused = true, nil
	h.mu.Unlock()
	h.limitTransfers()
	if h.server.Shutdown(ctx) != nil {
		_ = h.server.Close()
	}
	h.serving.Wait()
}

// httpLog gives net/http's lines a fixed message. Those that any client can cause,
// such as a failed TLS handshake, are lowered to debug.
type httpLog struct{ slog.Handler }

func (l httpLog) Handle(ctx context.Context, line slog.Record) error {
	level := slog.LevelDebug
	if strings.Contains(line.Message, "panic serving") || strings.HasPrefix(line.Message, "http: Accept error") {
		level = slog.LevelError
	}
	slog.New(l.Handler).Log(ctx, level, "HTTP server error", "error", line.Message)
	return nil
}
