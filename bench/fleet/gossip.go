package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/internal/gossip"
)

const (
	// startEvery spaces the edges out, because every node's share of a join falls on this one machine.
	startEvery = 125 * time.Millisecond
	// churnEvery gives an edge more changes in its turn than one event of gossip holds.
	churnEvery = 4 * time.Second
)

// converge starts a core and the edges, and waits until all know each other.
func (f *fleet) converge(ctx context.Context) error {
	if err := f.startCore(ctx); err != nil {
		return err
	}
	began := time.Now()
	for len(f.live) < f.edges {
		if err := command.Sleep(ctx, time.Until(began.Add(time.Duration(len(f.live))*startEvery))); err != nil {
			return err
		}
		e, err := f.startEdge(ctx, len(f.live))
		if err != nil {
			return err
		}
		f.live = append(f.live, e)
	}
	started := time.Now()
	if err := f.await(ctx, "all nodes know each other", f.agreed); err != nil {
		return fmt.Errorf("%w: %s", err, f.disagreement())
	}
	f.report("joining", "%d edges started in %.1f s, and all knew each other %.1f s later", f.edges, started.Sub(began).Seconds(), time.Since(started).Seconds())
	return nil
}

// churn counts gossip's bytes while sessions come and go on every edge. Meanwhile one edge
// after another says that it drains, and that is timed until every node has heard it.
func (f *fleet) churn(ctx context.Context) error {
	window, cancel := context.WithTimeout(ctx, f.window)
	defer cancel()
	var (
		spreads        measure.Latencies
		busiest        int64
		began          = time.Now()
		bytes, packets = f.traffic.bytes.Load(), f.traffic.packets.Load()
	)
	tasks := []func() error{
		func() error {
			for i := 0; command.Sleep(window, churnEvery/time.Duration(len(f.live))) == nil; i++ {
				e := f.live[i%len(f.live)]
				id, err := e.signIn(ctx)
				if err != nil {
					return fmt.Errorf("sign in on edge %d: %w", e.number, err)
				}
				e.Close(id)
			}
			return nil
		},
		func() error {
			for i := 0; i == 0 || command.Sleep(window, 2*time.Second) == nil; i++ {
				took, err := f.spread(ctx, f.live[i%len(f.live)])
				if err != nil {
					return err
				}
				spreads = append(spreads, took)
			}
			return nil
		},
		func() error {
			for last := bytes; command.Sleep(window, time.Second) == nil; {
				now := f.traffic.bytes.Load()
				busiest, last = max(busiest, now-last), now
			}
			return nil
		},
	}
	if err := command.Each(ctx, len(tasks), len(tasks), func(_ context.Context, i int) error { return tasks[i]() }); err != nil {
		return err
	}
	nodes := float64(len(f.cores) + len(f.live))
	each := func(count int64) float64 { return float64(count) / nodes / time.Since(began).Seconds() }
	if bytes = f.traffic.bytes.Load() - bytes; bytes == 0 {
		return errors.New("memberlist counted no bytes")
	}
	f.report("gossip", "a node sends %.0f bytes and %.1f datagrams a second, and %.0f bytes in the busiest second", each(bytes), each(f.traffic.packets.Load()-packets), float64(busiest)/nodes)
	f.report("news", "every node has heard in %s ms at the median, and %s ms at worst, of %d", measure.Millis(spreads.Percentile(50)), measure.Millis(spreads.Percentile(100)), len(spreads))
	return f.await(ctx, "the directory has only the open sessions", func() bool { return f.directoriesMatch(ctx) })
}

// spread changes what an edge says of itself, and returns how long the last node took to hear.
func (f *fleet) spread(ctx context.Context, e *edgeNode) (time.Duration, error) {
	began, self := time.Now(), e.gossip.Self()
	e.gossip.Update(func(n *gossip.Node) { n.Draining = !self.Draining })
	err := f.await(ctx, "all have heard from "+self.Name, func() bool {
		return f.everyNode(func(g *gossip.Cluster) bool {
			heard, listed := g.Member(self.Name)
			return listed && heard.Draining != self.Draining
		})
	})
	return time.Since(began), err
}
