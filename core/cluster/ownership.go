package cluster

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/shard"
)

const (
	// handoverTimeout bounds the wait for a shard's last owner to let go, and a
	// request's wait for a shard that is on its way here.
	handoverTimeout = 2 * time.Second
	// Cores that disagree about a shard take it from each other. The pause between
	// tries grows while tenures are short, so that each gets some work done.
	firstTakeoverPause, longestTakeoverPause = 100 * time.Millisecond, 2 * time.Second
	settledTenure                            = 10 * time.Second
)

// tenure says whether a shard is running here, and wakes those who wait for that to change.
type tenure struct {
	mu      sync.Mutex
	running bool
	changed chan struct{}
}

func (t *tenure) set(running bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running = running
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

func (t *tenure) get() (running bool, changed <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.changed == nil {
		t.changed = make(chan struct{})
	}
	return t.running, t.changed
}

// keepShard serves one shard for as long as the topology gives it to this core.
func (n *Node) keepShard(number int) {
	pause := firstTakeoverPause
	for n.awaitOwnership(number, true, nil) {
		began := time.Now()
		n.holdShard(number)
		if time.Since(began) > settledTenure || !n.topology.Load().ownsShard(n.self(true), number) {
			pause = firstTakeoverPause
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-n.ctx.Done():
		}
		pause = min(2*pause, longestTakeoverPause)
	}
}

// awaitOwnership reports true once the topology does, or does not, give this core a
// shard, and false if the node closes or ended does first.
func (n *Node) awaitOwnership(number int, owned bool, ended <-chan struct{}) bool {
	for n.ctx.Err() == nil {
		t := n.topology.Load()
		if t.ownsShard(n.self(true), number) == owned {
			return true
		}
		select {
		case <-t.replaced:
		case <-ended:
			return false
		case <-n.ctx.Done():
		}
	}
	return false
}

func (n *Node) holdShard(number int) {
	n.askToYield(number)
	if !n.topology.Load().ownsShard(n.self(true), number) {
		return
	}
	ended, err := n.Shards.Acquire(n.ctx, number)
	if err != nil {
		n.Logger.Warn("cannot take over a shard", "shard", number, "error", err)
		return
	}
	n.Logger.Info("serving a shard", "shard", number)
	n.tenures[number].set(true)
	defer n.tenures[number].set(false)
	n.awaitOwnership(number, false, ended)
	n.Shards.Release(number)
	select {
	case <-ended:
		n.Logger.Info("no longer serving a shard", "shard", number)
	case <-n.ctx.Done(): // Close waits for it
	}
}

// askToYield waits for the region's other cores to let go of a shard. It is a
// courtesy: it saves a race for the journal, and keeps the shard's events in order.
func (n *Node) askToYield(number int) {
	ctx, cancel := context.WithTimeout(n.ctx, handoverTimeout)
	defer cancel()
	n.eachPeer(func(peer *Peer) {
		if peer.Region == n.Region {
			_, _ = call(ctx, n, peer, yieldMethod(), &Yield{Shard: int32(number)})
		}
	})
}

func yieldMethod() method[Yield, Nothing] {
	return method[Yield, Nothing]{methodYield, func(ctx context.Context, n *Node, r *Yield) (*Nothing, error) {
		ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
		defer cancel()
		if number := int(r.Shard); number >= 0 && number < len(n.tenures) {
			if err := n.awaitStopped(ctx, number); err != nil {
				return nil, shard.ErrNotOwner
			}
		}
		return new(Nothing), n.Flush(ctx)
	}}
}

func (n *Node) awaitStopped(ctx context.Context, number int) error {
	for {
		running, changed := n.tenures[number].get()
		if !running {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// AwaitHandover returns once no shard is running here.
func (n *Node) AwaitHandover(ctx context.Context) error {
	for number := range n.tenures {
		if err := n.awaitStopped(ctx, number); err != nil {
			return err
		}
	}
	return nil
}

// awaitShard waits a little for a shard that this core is taking over, so that
// requests resume at once when it has.
func (n *Node) awaitShard(ctx context.Context, number int) {
	if n.Shards.Serves(number) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	for {
		t := n.topology.Load()
		_, changed := n.tenures[number].get()
		if n.Shards.Serves(number) || !t.ownsShard(n.self(true), number) {
			return
		}
		select {
		case <-changed:
		case <-t.replaced:
		case <-ctx.Done():
			return
		}
	}
}
