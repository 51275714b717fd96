package telemetry

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	opsReadTimeout, opsIdleTimeout = 10 * time.Second, 2 * time.Minute
	// opsWriteTimeout is extended by pprof for as long as a profile takes.
	opsWriteTimeout = 30 * time.Second
)

// Handler serves the ops port. It leaves out pprof's cmdline, since flags can hold secrets.
func (n *Node) Handler() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(n.registry, promhttp.HandlerOpts{
		// A compressor keeps a megabyte, to save some tens of kilobytes.
		DisableCompression: true,
		ErrorHandling:      promhttp.ContinueOnError,
		ErrorLog:           slog.NewLogLogger(n.config.Logger.Handler(), slog.LevelError),
	}))
	routes.HandleFunc("GET "+protocol.HealthPath, func(w http.ResponseWriter, _ *http.Request) {
		protocol.WriteJSON(w, http.StatusOK, protocol.Health{Status: string(OK)})
	})
	routes.HandleFunc("GET "+protocol.ReadyPath, func(w http.ResponseWriter, _ *http.Request) {
		status, readiness := http.StatusOK, n.Readiness()
		if !readiness.Ready() {
			status = http.StatusServiceUnavailable
		}
		protocol.WriteJSON(w, status, readiness)
	})
	routes.HandleFunc("/debug/pprof/", pprof.Index)
	routes.HandleFunc("/debug/pprof/profile", pprof.Profile)
	routes.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	routes.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return routes
}

// Serve answers on the ops port until stop, which closes it.
func (n *Node) Serve(port net.Listener) (stop func()) {
	server := &http.Server{
		Handler: n.Handler(), ReadTimeout: opsReadTimeout, WriteTimeout: opsWriteTimeout, IdleTimeout: opsIdleTimeout,
		ErrorLog: slog.NewLogLogger(n.config.Logger.Handler(), slog.LevelDebug),
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(port); !errors.Is(err, http.ErrServerClosed) {
			n.config.Logger.Error("the ops port stopped accepting connections", "error", err)
		}
	})
	return func() {
		_ = server.Close()
		serving.Wait()
	}
}
