// Package clients is the users of a chaos run. They use no SDK, whose retries would hide
// calls: each request that leaves is recorded, with what came of it.
package clients

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// mostPending bounds the random calls that wait for an answer.
	mostPending = 128
	// The home region has two cores, so its channels should be enough to have some on each.
	homeChannels, otherChannels = 6, 2
)

var (
	// regulars are in every channel throughout. visitors are added and removed.
	regulars = []string{"ann", "bob", "cyd", "dee"}
	visitors = []string{"val", "vic"}

	backend = protocol.Identity{Workspace: protocol.DefaultWorkspace, User: "backend", Role: protocol.RoleServer}
	admin   = protocol.Identity{Workspace: protocol.DefaultWorkspace, User: "admin", Role: protocol.RoleAdmin}
	counsel = protocol.Identity{Workspace: protocol.DefaultWorkspace, User: "counsel", Role: protocol.RoleCompliance}

	regions = []string{launcher.HomeRegion, launcher.OtherRegion}
	// soon is the age at which messages move, or expire.
	soon = protocol.Duration(time.Second)
)

func member(user string) protocol.Identity {
	return protocol.Identity{Workspace: protocol.DefaultWorkspace, User: user}
}

// Options shape the load.
type Options struct {
	Seed uint64
	// Rate is how many random calls start each second.
	Rate int
	// Patience is how long a cluster with no fault in force may take over anything.
	Patience time.Duration
}

// Clients are all the users of one cluster.
type Clients struct {
	Options
	cluster *launcher.Cluster
	edges   []*launcher.Node
	record  *history.Recorder
	http    *http.Client

	channels []*channel
	devices  map[string]*device // the regulars'
	texts    atomic.Int64       // counts those that have been made up
	// expiring lists the protected channels whose messages retention hides. The goroutine
	// that opens cases owns it.
	expiring []legalCase

	mu sync.Mutex // guards latest
	// latest is the highest ts that was acknowledged.
	latest protocol.TS
}

// New returns clients that have done nothing yet.
func New(cluster *launcher.Cluster, record *history.Recorder, options Options) *Clients {
	c := &Clients{
		Options: options, cluster: cluster, edges: cluster.Edges(), record: record, devices: map[string]*device{},
		http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: mostPending}},
	}
	for i := range homeChannels {
		c.channels = append(c.channels, &channel{id: fmt.Sprint(launcher.HomeRegion, "-", i), region: launcher.HomeRegion})
	}
	for i := range otherChannels {
		c.channels = append(c.channels, &channel{id: fmt.Sprint(launcher.OtherRegion, "-", i), region: launcher.OtherRegion})
	}
	for i, user := range regulars {
		c.devices[user] = newDevice(c, user, c.edges[i%len(c.edges)])
	}
	return c
}

// Start keeps every user busy until stop is called, which waits for the last call.
func (c *Clients) Start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, d := range c.devices {
		running.Go(func() { d.stayConnected(ctx) })
	}
	loops := []func(context.Context, *rand.Rand){c.callAtRandom, c.keepOpeningCases, c.keepTiering}
	for range visitors {
		loops = append(loops, c.keepVisiting)
	}
	for i, loop := range loops {
		running.Go(func() { loop(ctx, rand.New(rand.NewPCG(c.Seed, uint64(i)+1))) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// callAtRandom does not wait for answers, so that one stalled node does not stop the rest.
func (c *Clients) callAtRandom(ctx context.Context, random *rand.Rand) {
	pending := semaphore.NewWeighted(mostPending)
	var running sync.WaitGroup
	defer running.Wait()
	for command.Sleep(ctx, time.Second/time.Duration(c.Rate)) == nil && pending.Acquire(ctx, 1) == nil {
		t := c.newTurn(rand.New(rand.NewPCG(random.Uint64(), 0)))
		running.Go(func() {
			defer pending.Release(1)
			t.act(ctx)
		})
	}
}

// newText returns a text whose last word no other has.
func (c *Clients) newText() string { return fmt.Sprint("note n", c.texts.Add(1)) }

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }
