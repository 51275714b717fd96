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
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/dunlin-im/dunlin/protocol"
)

// Config says which node this is.
type Config struct {
	Role                  protocol.NodeRole
	Name, Region, Version string
	Logger                *slog.Logger
}

// Node is the telemetry of one server role.
type Node struct {
	config   Config
	registry *prometheus.Registry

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
	return n
}

// Close ends the probes.
func (n *Node) Close() {
	if n != nil {
		n.cancel()
		n.probes.Wait()
	}
}
