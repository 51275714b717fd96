package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"sync"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/telemetry"
)

// heapSampleBytes is the rate that the process began with. main switches sampling off, and
// sampleHeap switches it on again once there is a port to ask on.
var (
	heapSampleBytes = runtime.MemProfileRate
	sampleHeap      = sync.OnceFunc(func() { runtime.MemProfileRate = heapSampleBytes })
)

// opsFlags say how a server of any role is watched.
type opsFlags struct {
	OpsListen    string  `placeholder:"HOST:PORT" group:"Monitoring" help:"Serve /metrics, /healthz, /readyz and /debug/pprof/ here, such as 127.0.0.1:7422. It asks for no token, so keep it private."`
	OTLPEndpoint string  `name:"otlp-endpoint" placeholder:"URL" group:"Monitoring" help:"Send traces to this OpenTelemetry collector, by OTLP/HTTP, such as http://127.0.0.1:4318."`
	TraceRatio   float64 `default:"0.01" group:"Monitoring" help:"The share of sends and REST calls that an edge traces, from 0 to 1."`
}

// watch returns a nil node if telemetry is off.
func (f *opsFlags) watch(self gossip.Node, logger *slog.Logger) (_ *telemetry.Node, stop func(), err error) {
	if !(f.TraceRatio >= 0 && f.TraceRatio <= 1) {
		return nil, nil, errors.New("--trace-ratio must be from 0 to 1")
	}
	config := telemetry.Config{Role: self.Role, Name: self.Name, Region: self.Region, Version: version(), Logger: logger, TraceRatio: f.TraceRatio}
	if f.OTLPEndpoint != "" {
		if config.Collector, err = telemetry.CollectorURL(f.OTLPEndpoint); err != nil {
			return nil, nil, fmt.Errorf("--otlp-endpoint: %w", err)
		}
	}
	if f.OpsListen == "" {
		var node *telemetry.Node
		if config.Collector != nil {
			node = telemetry.New(config)
		}
		return node, node.Close, nil
	}
	port, err := net.Listen("tcp", f.OpsListen)
	if err != nil {
		return nil, nil, fmt.Errorf("--ops-listen: %w", err)
	}
	sampleHeap()
	node := telemetry.New(config)
	stopServing := node.Serve(port)
	logger.Info("ops port open", "ops", port.Addr().String())
	return node, func() {
		stopServing()
		node.Close()
	}, nil
}
