package gossip

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/serf/serf"
)

// keepSeed joins a seed whenever no live member has its address, so nodes may
// start in any order. It calls tried after the first attempt.
func (c *Cluster) keepSeed(seed string, tried func()) {
	ticker := time.NewTicker(c.cfg.ProbeInterval)
	defer ticker.Stop()
	tried = sync.OnceFunc(tried)
	for failing := false; ; {
		err := c.joinSeed(seed)
		if err != nil && !failing && c.running.Err() == nil {
			c.cfg.Logger.Info("a seed does not answer, and will be retried", "seed", seed, "error", err)
		}
		failing = err != nil
		tried()
		select {
		case <-ticker.C:
		case <-c.running.Done():
			return
		}
	}
}

func (c *Cluster) joinSeed(seed string) error {
	host, port, _ := net.SplitHostPort(seed) // Config.validate has checked it
	ctx, cancel := context.WithTimeout(c.running, exchangeTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil {
		return err
	}
	live := make(map[string]bool)
	for _, member := range c.serf.Members() {
		if member.Status == serf.StatusAlive {
			live[(&net.TCPAddr{IP: member.Addr, Port: int(member.Port)}).String()] = true
		}
	}
	var failures []error
	for _, ip := range ips {
		if address := net.JoinHostPort(ip, port); !live[address] {
			// Serf's own Join takes one seed at a time, and adds only an
			// announcement that a node with a fresh name has no need of.
			if _, err := c.serf.Memberlist().Join([]string{address}); err != nil {
				failures = append(failures, err)
			}
		}
	}
	if len(failures) < len(ips) {
		return nil
	}
	return errors.Join(failures...)
}
