package core

import (
	"context"
	"time"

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
