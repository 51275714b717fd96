package gossip

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
)

// Validate is the check that Join makes before it binds.
func (c Config) Validate() error { return c.validate() }

// StartMutable starts a node that has no seeds, and sends nothing while muted.
func StartMutable(cfg Config, muted *atomic.Bool) (*Cluster, error) {
	return start(cfg, func(running context.Context, cfg Config) (*transport, error) {
		network, err := listen(running, cfg)
		if err != nil {
			return nil, err
		}
		permit := network.permit
		network.permit = func(address string) error {
			if muted.Load() {
				// Memberlist suspects a peer only after an error of the network.
				return &net.OpError{Op: "write", Net: "udp", Err: errors.New("muted")}
			}
			return permit(address)
		}
		return network, nil
	})
}

// JoinOnce tries a seed.
func (c *Cluster) JoinOnce(seed string) error { return c.joinSeed(seed) }
