// Package telemetry is what an operator sees of one node: its metrics, its readiness, its
// profiles and its traces.
//
// Invariant: a nil *Node is telemetry switched off. It, and every instrument that it
// returns, may be used as usual and does nothing.
//
// Invariant: a label takes its values from a set that the code fixes, so the number of
// series does not grow with users, channels or workspaces, and no client can add one.
package telemetry

import (
	"context"
	"log/slog"
	"net/url"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/dunlin-im/dunlin/protocol"
)

// Config says which node this is.
type Config struct {
	Role                  protocol.NodeRole
	Name, Region, Version string
	Logger                *slog.Logger
	// Collector is from [CollectorURL], or nil for no traces. An edge traces TraceRatio of requests.
	Collector  *url.URL
	TraceRatio float64
}

// Node is the telemetry of one server role.
type Node struct {
	config   Config
	registry *prometheus.Registry

	// These are nil unless there is a collector.
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	asked    *rate.Limiter

	running context.Context // ends the probes
	cancel  context.CancelFunc
	probes  sync.WaitGroup

	mu      sync.Mutex // guards the fields below
	checks  []check
	serving context.Context // nil until the node has started
}

// New returns a node's telemetry, which says that it is starting. The caller closes it.
func New(config Config) *Node {
	n := &Node{config: config, registry: prometheus.NewRegistry()}
	n.running, n.cancel = context.WithCancel(context.Background())
	n.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	n.Gauges("node_info", "Always 1. The labels say which node this is.", []string{"role", "name", "region", "version"}, func(emit Emit) {
		emit(1, string(config.Role), config.Name, config.Region, config.Version)
	})
	n.measureReadiness()
	if config.Collector != nil {
		n.startTracing()
	}
	return n
}

// Close ends the probes, and sends the last spans.
func (n *Node) Close() {
	if n == nil {
		return
	}
	n.cancel()
	n.probes.Wait()
	if n.provider != nil {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		_ = n.provider.Shutdown(ctx) // it fails only by losing spans
	}
}
