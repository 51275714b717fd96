package main

import (
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"sync"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/telemetry"
)

// heapSampleBytes is Go's default, which main switches off until there is a port to ask on.
const heapSampleBytes = 512 << 10

var sampleHeap = sync.OnceFunc(func() { runtime.MemProfileRate = heapSampleBytes })

// opsFlags say how a server of any role is watched.
type opsFlags struct {
	OpsListen string `placeholder:"HOST:PORT" group:"Monitoring" help:"Serve /metrics, /healthz, /readyz and /debug/pprof/ here, such as 127.0.0.1:7422. It asks for no token, so keep it private."`
}

// watch returns a nil node if telemetry is off.
func (f *opsFlags) watch(self gossip.Node, logger *slog.Logger) (_ *telemetry.Node, stop func(), _ error) {
	if f.OpsListen == "" {
		return nil, func() {}, nil
	}
	port, err := net.Listen("tcp", f.OpsListen)
	if err != nil {
		return nil, nil, fmt.Errorf("--ops-listen: %w", err)
	}
	sampleHeap()
	node := telemetry.New(telemetry.Config{Role: self.Role, Name: self.Name, Region: self.Region, Version: version(), Logger: logger})
	stopServing := node.Serve(port)
	logger.Info("ops port open", "ops", port.Addr().String())
	return node, func() {
		stopServing()
		node.Close()
	}, nil
}
