package core

import (
	"context"
	"fmt"
	"time"

	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	probeInterval = time.Second
	// probeFailures in a row make a core stand aside.
	probeFailures = 3
)

func (c Config) probeStore(ctx context.Context) error {
	_, err := c.Store.Checkpoint(ctx, 0)
	return err
}

func (c *Clustered) measure(n *telemetry.Node) {
	n.Depends("store", telemetry.Required, func() error {
		if probed := c.storeFailure.Load(); probed != nil && *probed != nil {
			return *probed
		}
		return c.config.Store.Writable()
	})
	c.server.Measure(n)
	c.mesh.Measure(n)
}

func (c *Caller) measure(config Config) {
	n := config.Telemetry
	n.Probes("store", telemetry.Required, config.probeStore)
	n.Depends("links", telemetry.Required, func() error {
		if !c.node.Serving(c.region.Name) {
			return fmt.Errorf("no core of region %s is linked and serving", c.region.Name)
		}
		return nil
	})
	c.mesh.Measure(n)
}

// watchStore has a core that cannot reach its store stand aside until it can, since
// its heartbeats alone would keep its shards from cores that can. A region's last
// core stays, so an outage of the store itself disconnects nobody.
func (c *Clustered) watchStore(ctx context.Context) {
	for failures := 0; ; {
		select {
		case <-time.After(probeInterval):
		case <-ctx.Done():
			return
		}
		probe, cancel := context.WithTimeout(ctx, settleTimeout)
		err := c.config.probeStore(probe)
		cancel()
		c.storeFailure.Store(&err)
		if failures++; err == nil {
			failures = 0
		}
		state := protocol.NodeServing
		if failures >= probeFailures && c.node.HasSuccessor() {
			state = protocol.NodeDraining
		}
		if ctx.Err() == nil && state != c.server.State() {
			c.config.Logger.Warn("changing state because of the store", "state", state, "error", err)
			c.setState(state)
		}
	}
}
