// Package gossip tells each node which others are alive and what they say of
// themselves. It runs on Serf.
//
// Gossip is late and lossy: it suggests, and nothing that must be right rests on
// it alone.
package gossip

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/memberlist"
	"github.com/hashicorp/serf/serf"

	"github.com/dunlin-im/dunlin/internal/wake"
)

// MaxEventBytes bounds an event's name and payload together.
const MaxEventBytes = 440

// eventQueue bounds the events that wait for a reader. Later ones are dropped, as
// the network might have dropped them.
const eventQueue = 256

// Event is a small message from any node to all, itself included.
type Event struct {
	Name    string
	Payload []byte
}

// Cluster is one node's view of the others.
type Cluster struct {
	cfg     Config
	serf    *serf.Serf
	network *transport

	members     atomic.Pointer[[]Node] // replaced only with mu held
	changed     wake.Signal
	events      chan Event
	stale       chan struct{} // Serf's members have changed
	unpublished chan struct{} // self has changed

	running    context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup
	forwarder  sync.WaitGroup // outlives the others, since Serf blocks without it
	shutdown   sync.Once

	mu   sync.Mutex // guards self
	self Node
}

// Join starts to gossip. It returns once it has tried each seed, whether or not any
// answered, and ctx bounds only that wait.
func Join(ctx context.Context, cfg Config) (*Cluster, error) {
	c, err := start(cfg, listen)
	if err != nil {
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	defer context.AfterFunc(ctx, c.stop)()
	var firstRound sync.WaitGroup
	for _, seed := range cfg.Seeds {
		firstRound.Add(1)
		c.goroutines.Go(func() { c.keepSeed(seed, firstRound.Done) })
	}
	firstRound.Wait()
	if ctx.Err() != nil {
		c.Close()
		return nil, fmt.Errorf("join the cluster: %w", context.Cause(ctx))
	}
	c.refresh()
	return c, nil
}

func start(cfg Config, listen func(context.Context, Config) (*transport, error)) (c *Cluster, err error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	cfg.library = &libraryLog{logger: cfg.Logger}
	cfg.ProbeInterval = cmp.Or(cfg.ProbeInterval, defaultProbeInterval)
	cfg.Self.Incarnation = cmp.Or(cfg.Self.Incarnation, newIncarnation())
	c = &Cluster{
		cfg:         cfg,
		self:        cfg.Self,
		events:      make(chan Event, eventQueue),
		stale:       make(chan struct{}, 1),
		unpublished: make(chan struct{}, 1),
	}
	var keys *memberlist.Keyring
	if cfg.Credentials != nil {
		all := cfg.Credentials.GossipKeys()
		if keys, err = memberlist.NewKeyring(all, all[0]); err != nil {
			return nil, err
		}
	}
	c.members.Store(new([]Node))
	c.running, c.stop = context.WithCancel(context.Background())
	if c.network, err = listen(c.running, cfg); err != nil {
		c.stop()
		return nil, err
	}
	fromSerf := make(chan serf.Event, eventQueue)
	if c.serf, err = serf.Create(cfg.forSerf(c.network, keys, fromSerf)); err != nil {
		c.stop()
		_ = c.network.Shutdown()
		return nil, err
	}
	c.refresh()
	c.forwarder.Go(func() { c.forward(fromSerf) })
	c.goroutines.Go(func() { c.onEach(c.stale, c.refresh) })
	c.goroutines.Go(func() { c.onEach(c.unpublished, c.publish) })
	if keys != nil {
		c.goroutines.Go(func() { c.followCredentials(keys) })
	}
	return c, nil
}

// Addr returns the advertised host:port, which is a seed for other nodes.
func (c *Cluster) Addr() string { return c.network.advertised.String() }

// Self returns this node as it now is.
func (c *Cluster) Self() Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.self
}

// Members returns the live nodes, this one included, sorted by name. Of two runs of
// one node it has the later. The slice is shared: nobody may change it.
func (c *Cluster) Members() []Node { return *c.members.Load() }

// Member returns the live node of this name.
func (c *Cluster) Member(name string) (Node, bool) { return find(c.Members(), name) }

func find(sorted []Node, name string) (Node, bool) {
	i, found := slices.BinarySearchFunc(sorted, name, func(n Node, name string) int { return cmp.Compare(n.Name, name) })
	if !found {
		return Node{}, false
	}
	return sorted[i], true
}

// Changed returns a channel that is closed when Members may next have changed. Take
// it before calling Members.
func (c *Cluster) Changed() <-chan struct{} { return c.changed.Next() }

// Update changes what this node says of itself, and does not wait for the network:
// changes made while one spreads go out together. change must not block.
func (c *Cluster) Update(change func(*Node)) {
	c.mu.Lock()
	change(&c.self)
	c.mu.Unlock()
	wake.Poke(c.stale)
	wake.Poke(c.unpublished)
}

// Broadcast sends an event. A whole cluster carries about ten a second, and
// silently loses more.
func (c *Cluster) Broadcast(event Event) error {
	return c.serf.UserEvent(event.Name, event.Payload, false)
}

// Events returns the queue of events, for one reader. They come in any order.
func (c *Cluster) Events() <-chan Event { return c.events }

// Leave tells the others that this node is going, and stops, within about a second.
func (c *Cluster) Leave() {
	c.shutDown(func() {
		if err := c.serf.Leave(); err != nil {
			c.cfg.Logger.Warn("cannot announce that this node is leaving", "error", err)
		}
	})
}

// Close stops without a word, so the others find this node dead. After Leave it
// does nothing.
func (c *Cluster) Close() { c.shutDown(func() {}) }

func (c *Cluster) shutDown(lastWords func()) {
	c.shutdown.Do(func() {
		c.stop()
		c.goroutines.Wait()
		lastWords()
		c.cfg.library.close()
		_ = c.serf.Shutdown() // it fails only to close a socket
		c.forwarder.Wait()
	})
}

// forward never calls Serf, which sends events while it holds its locks.
func (c *Cluster) forward(fromSerf <-chan serf.Event) {
	for {
		select {
		case event := <-fromSerf:
			user, ok := event.(serf.UserEvent)
			if !ok {
				wake.Poke(c.stale)
				continue
			}
			select {
			case c.events <- Event{Name: user.Name, Payload: user.Payload}:
			default:
			}
		case <-c.serf.ShutdownCh():
			return
		}
	}
}

func (c *Cluster) onEach(pending <-chan struct{}, work func()) {
	for {
		select {
		case <-pending:
			work()
		case <-c.running.Done():
			return
		}
	}
}

func (c *Cluster) publish() {
	tags := c.Self().tags()
	if maps.Equal(tags, c.serf.LocalMember().Tags) {
		return
	}
	// SetTags also fails when the change has been made but is still spreading.
	if err := c.serf.SetTags(tags); err != nil && !maps.Equal(tags, c.serf.LocalMember().Tags) {
		c.cfg.Logger.Error("cannot gossip this node's details", "error", err)
	}
}

func (c *Cluster) refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	latest := make(map[string]Node)
	for _, member := range c.serf.Members() {
		if member.Status != serf.StatusAlive && member.Status != serf.StatusLeaving {
			continue
		}
		if node, ok := nodeFrom(member.Tags); ok && node.Incarnation > latest[node.Name].Incarnation {
			latest[node.Name] = node
		}
	}
	latest[c.self.Name], _ = nodeFrom(c.self.tags())
	now := slices.SortedFunc(maps.Values(latest), func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
	before := *c.members.Swap(&now)
	c.logMissing("a node is gone", before, now)
	c.logMissing("a node has joined", now, before)
	c.changed.Notify()
}

func (c *Cluster) logMissing(message string, nodes, from []Node) {
	for _, node := range nodes {
		if other, _ := find(from, node.Name); other.Incarnation != node.Incarnation && node.Name != c.self.Name {
			c.cfg.Logger.Info(message, "peer", node.Name, "role", node.Role, "region", node.Region)
		}
	}
}
