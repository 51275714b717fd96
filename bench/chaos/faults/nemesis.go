// Package faults harms a local cluster in rounds, and mends it after each.
//
// Invariant: which faults come, to whom and for how long, follows from the seed and the
// cluster's servers alone.
package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
)

const (
	// Most faults last up to usualHarm, which is well past a failover. One in longOdds lasts
	// up to longHarm, by when gossip has buried a node and edges have closed sessions.
	usualHarm, longHarm, longOdds = 8 * time.Second, 35 * time.Second, 6
	// mostGap bounds the time between two faults of one round.
	mostGap = 3 * time.Second
	// stopTime is how long a node may take over SIGTERM.
	stopTime = 10 * time.Second
)

// Nemesis is the only user of a cluster's processes.
type Nemesis struct {
	cluster *launcher.Cluster
	network *Network
	record  *history.Recorder
	out     io.Writer
	random  *rand.Rand
	// servers has the Cassandra nodes first.
	servers []server

	deck []kind
	// harmed are the processes that have been killed or paused, and not yet mended.
	harmed map[*process.Process]bool
}

type server struct {
	*process.Process
	title string
	start func(context.Context) error
}

// New returns the nemesis of a cluster that has all its own servers, search and Kafka aside.
func New(cluster *launcher.Cluster, network *Network, record *history.Recorder, seed uint64, out io.Writer) *Nemesis {
	n := &Nemesis{cluster: cluster, network: network, record: record, out: out, random: rand.New(rand.NewPCG(seed, seed)), harmed: map[*process.Process]bool{}}
	for _, node := range cluster.Cassandra.Nodes {
		n.servers = append(n.servers, server{node.Process, "Cassandra", cluster.Cassandra.Start})
	}
	n.servers = append(n.servers, server{cluster.Redis.Process, "Redis", cluster.Redis.Start}, server{cluster.S3.Process, "S3", cluster.S3.Start})
	if cluster.Search != nil {
		n.servers = append(n.servers, server{cluster.Search.Process, "search", cluster.Search.Start})
	}
	if cluster.Kafka != nil {
		n.servers = append(n.servers, server{cluster.Kafka.Process, "Kafka", cluster.Kafka.Start})
	}
	return n
}

// Harm causes the next fault, or two, and returns when they have lasted their time.
func (n *Nemesis) Harm(ctx context.Context) error {
	if err := n.causeNext(); err != nil {
		return err
	}
	if n.random.IntN(2) == 0 {
		if err := errors.Join(n.wait(ctx, mostGap), n.causeNext()); err != nil {
			return err
		}
	}
	if n.random.IntN(longOdds) == 0 {
		return n.wait(ctx, longHarm)
	}
	return n.wait(ctx, usualHarm)
}

func (n *Nemesis) wait(ctx context.Context, most time.Duration) error {
	return command.Sleep(ctx, time.Duration(n.random.Int64N(int64(most))))
}

// causeNext deals from a deck, so that every kind comes before any comes again.
func (n *Nemesis) causeNext() error {
	if len(n.deck) == 0 {
		essential, others := n.kinds()
		for _, kinds := range [][]kind{essential, others} {
			n.random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
			n.deck = append(n.deck, kinds...)
		}
	}
	next := n.deck[0]
	n.deck = n.deck[1:]
	return n.cause(next)
}

func (n *Nemesis) cause(k kind) error {
	call := &history.Call{Op: history.Fault, Began: n.record.Now(), Outcome: history.OK}
	victims, err := k.cause()
	call.Text = k.name + ": " + victims
	n.record.Add(call)
	fmt.Fprintf(n.out, "%7.1fs  %s\n", call.Began.Seconds(), call.Text)
	return err
}

// Crash kills every node at once, and if asked every server too. It sets the clocks right.
func (n *Nemesis) Crash(serversToo bool) error {
	name, all := "kill every node", processes(n.cluster.Nodes)
	if serversToo {
		name, all = "kill everything", append(all, n.cluster.Servers()...)
	}
	return n.cause(kind{name, func() (string, error) {
		var errs []error
		for _, harm := range []func(*process.Process) error{n.pause, n.kill} {
			for _, p := range all {
				errs = append(errs, harm(p))
			}
		}
		return fmt.Sprint(len(all), " processes"), errors.Join(append(errs, n.correctClocks())...)
	}})
}

// alive reports whether a process is, and records its end if no fault was the cause.
func (n *Nemesis) alive(p *process.Process) bool {
	alive := p.Alive()
	if !alive && !n.harmed[p] {
		n.record.Add(&history.Call{Op: history.Failure, Error: fmt.Sprintf("%s ended by itself; its log ends:\n%s", p.Name, p.LogTail())})
		n.harmed[p] = true
	}
	return alive
}

func (n *Nemesis) harm(p *process.Process, how func() error) error {
	if !n.alive(p) {
		return nil
	}
	n.harmed[p] = true
	return how()
}

func (n *Nemesis) kill(p *process.Process) error { return n.harm(p, p.Kill) }

func (n *Nemesis) pause(p *process.Process) error { return n.harm(p, p.Pause) }

func (n *Nemesis) terminate(p *process.Process) error {
	return n.harm(p, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), stopTime)
		defer cancel()
		if err := p.Stop(ctx); err != nil && p.Alive() {
			return err // otherwise it was killed, as an edge that drains for longer is
		}
		return nil
	})
}

// Mend undoes every fault but wrong clocks, and returns once the cluster serves.
func (n *Nemesis) Mend(ctx context.Context) error {
	n.network.mend(n.random.IntN(2) == 0)
	nodes := processes(n.cluster.Nodes)
	for _, p := range slices.Concat(nodes, n.cluster.Servers()) {
		if n.alive(p) && n.harmed[p] {
			if err := p.Resume(); err != nil {
				return err
			}
		}
	}
	for _, s := range n.servers {
		if !s.Alive() {
			if err := s.start(ctx); err != nil {
				return err
			}
		}
	}
	// A node ends at once if a server that it needs does not answer yet. It is started again,
	// as a supervisor would.
	for {
		for _, p := range nodes {
			if !n.alive(p) {
				if err := p.Start(); err != nil {
					return err
				}
			}
		}
		err := n.cluster.AwaitServing(ctx)
		if err == nil {
			clear(n.harmed)
		}
		if err == nil || command.Sleep(ctx, time.Second) != nil {
			return err
		}
	}
}
