package dunlin

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// probesPerEdge requests go to each edge, one after another, and the fastest counts.
	// Only the first can pay for a handshake, so an open connection is no advantage.
	probesPerEdge = 3
	// A rival has time for its probes and for handshakeTrips round trips, plus
	// handshakeSlack for its name's lookup and its cryptography.
	handshakeTrips = 3
	handshakeSlack = 100 * time.Millisecond
	// failureGrace is how much longer a rival has for each failure of the edge to beat.
	failureGrace = 500 * time.Millisecond
	// minTolerance is the least difference in round trip that is not noise.
	minTolerance = 10 * time.Millisecond
)

// standing is what probes have shown of an edge, best first.
type standing int

const (
	edgeReady standing = iota
	// An edge that is not ready may still serve reads, so it is tried if none is ready.
	edgeNotReady
	edgeSilent
)

// candidate is an edge that a connection may use.
type candidate struct {
	protocol.Edge
	// base is where it takes REST calls, or empty if nothing has shown that it does.
	base     string
	home     bool
	standing standing
	// roundTrip is that of the fastest probe that passed.
	roundTrip time.Duration
	// failures counts the times that it has let this connection down of late.
	failures int
}

// chooseEdge returns the edge to try next. The list is fetched each time, since a
// restarted edge has a new certificate. failures is by WebSocket URL.
func (c *Client) chooseEdge(ctx context.Context, failures map[string]int) (candidate, error) {
	list, err := c.listEdges(ctx)
	if err != nil {
		return candidate{}, fmt.Errorf("list edges: %w", err)
	}
	if len(list.edges) == 1 && !c.edges.stay {
		return candidate{Edge: list.edges[0]}, nil
	}
	var candidates []candidate
	if at := c.findHome(ctx, list); at >= 0 {
		candidates = []candidate{{Edge: list.edges[at], base: c.edges.home, home: true}}
		list.edges = slices.Delete(list.edges, at, at+1)
	}
	if c.edges.stay {
		if len(candidates) == 0 {
			return candidate{}, fmt.Errorf("%s is not taking connections, and StayOnURL allows no other edge", c.edges.home)
		}
		return candidates[0], nil
	}
	for _, edge := range variety(list.edges) {
		candidates = append(candidates, candidate{Edge: edge, base: edge.URL})
	}
	for i := range candidates {
		candidates[i].failures = failures[candidates[i].WebSocketURL]
	}
	c.probeAll(ctx, candidates)
	return best(candidates), nil
}

// findHome returns the index of the edge that Config.URL names, or -1. It may be
// listed under another URL, but an edge that is ready lists itself first.
func (c *Client) findHome(ctx context.Context, list listing) int {
	at := slices.IndexFunc(list.edges, c.edges.isHome)
	if at < 0 && list.from == c.edges.home && c.Ready(ctx) == nil {
		return 0
	}
	return at
}

// variety returns up to maxKnownEdges edges from as many regions as it can. The order
// is otherwise random, so that the clients of an edge that fails spread out.
func variety(edges []protocol.Edge) []protocol.Edge {
	var firsts, rest []protocol.Edge
	seen := map[string]bool{}
	for _, i := range rand.Perm(len(edges)) {
		if edge := edges[i]; seen[edge.Region] {
			rest = append(rest, edge)
		} else {
			firsts, seen[edge.Region] = append(firsts, edge), true
		}
	}
	return append(firsts, rest...)[:min(len(edges), maxKnownEdges)]
}

// probeAll fills in the candidates' standing and round trip. Once one is measured,
// the rest get only the time that an equal would need.
func (c *Client) probeAll(ctx context.Context, candidates []candidate) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	began := time.Now()
	measured := make(chan *candidate, len(candidates))
	var probes sync.WaitGroup
	defer probes.Wait()
	for i := range candidates {
		probes.Go(func() {
			c.probe(ctx, &candidates[i])
			measured <- &candidates[i]
		})
	}
	var timeIsUp <-chan time.Time
	for range candidates {
		select {
		case edge := <-measured:
			switch {
			case edge.standing != edgeReady:
			case edge.home && edge.failures == 0 && edge.roundTrip <= minTolerance: // nothing can beat it
				cancel()
			case timeIsUp == nil:
				allowed := (handshakeTrips+probesPerEdge)*asNearAs(edge.roundTrip) + handshakeSlack + time.Duration(edge.failures)*failureGrace
				timeIsUp = time.After(time.Until(began.Add(allowed)))
			}
		case <-timeIsUp:
			cancel()
		}
	}
}

func (c *Client) probe(ctx context.Context, edge *candidate) {
	edge.standing = edgeSilent
	for i := range probesPerEdge {
		began := time.Now()
		if err := c.check(ctx, edge.base, protocol.ReadyPath); err != nil {
			if isRefusal(err) {
				edge.standing = edgeNotReady
			}
			return
		}
		if took := time.Since(began); i == 0 || took < edge.roundTrip {
			edge.standing, edge.roundTrip = edgeReady, took
		}
	}
}

// asNearAs returns the longest round trip that counts as equal to this one.
func asNearAs(roundTrip time.Duration) time.Duration {
	return roundTrip + max(minTolerance, roundTrip/5)
}

// best picks by standing, then by fewest failures, and then the first of the nearest.
func best(candidates []candidate) candidate {
	rank := func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.standing, b.standing), cmp.Compare(a.failures, b.failures))
	}
	nearest := slices.MinFunc(candidates, func(a, b candidate) int {
		return cmp.Or(rank(a, b), cmp.Compare(a.roundTrip, b.roundTrip))
	})
	chosen := candidates[slices.IndexFunc(candidates, func(edge candidate) bool {
		return rank(edge, nearest) == 0 && edge.roundTrip <= asNearAs(nearest.roundTrip)
	})]
	if chosen.standing != edgeReady {
		chosen.base = ""
	}
	return chosen
}
