package faults

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/bench/chaos/rigged/hook"
	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/netfault"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	longestDelay = 600 * time.Millisecond
	// An edge that is a minute slow refuses new tokens, as it should.
	slowestEdge = -30 * time.Second
)

// clockErrors go further back than forward, since the end of a run waits for the latest ts.
var clockErrors = []time.Duration{-time.Hour, -90 * time.Second, -5 * time.Second, 5 * time.Second, 20 * time.Second}

// kind is a sort of fault. cause picks its victims, and names them.
type kind struct {
	name  string
	cause func() (victims string, _ error)
}

// kinds returns those that this cluster can have. The first of a shuffled deck are the
// essential ones, which a short run has time for.
func (n *Nemesis) kinds() (essential, others []kind) {
	c := n.cluster
	cores, edges, tiering := processes(c.Cores()), processes(c.Edges()), processes(c.Tiering())
	var cassandra []*process.Process
	for _, node := range c.Cassandra.Nodes {
		cassandra = append(cassandra, node.Process)
	}
	nodes := processes(c.Nodes)
	essential = []kind{
		{"kill a core", n.toOne(cores[:2], n.kill)},
		{"pause a core", n.toOne(cores[:2], n.pause)},
		{"kill an edge", n.toOne(edges, n.kill)},
		{"pause a Cassandra node", n.toOne(cassandra, n.pause)},
		{"cut a core off", n.toOne(cores, func(p *process.Process) error { return n.cut(names(p), names(nodes...), true) })},
		{"cut one way", func() (string, error) { return n.cutOneWay(nodes, cassandra) }},
		{"step clocks", n.stepClocks},
		{"wipe Redis", n.toOne([]*process.Process{c.Redis.Process}, n.wipeRedis)},
	}
	others = []kind{
		{"kill a core", n.toOne(cores, n.kill)},
		{"pause a core", n.toOne(cores, n.pause)},
		{"restart a node", n.toOne(nodes, n.terminate)},
		{"pause an edge", n.toOne(edges, n.pause)},
		{"kill a tiering node", n.toOne(tiering, n.kill)},
		{"pause a tiering node", n.toOne(tiering, n.pause)},
		{"kill a Cassandra node", n.toOne(cassandra, n.kill)},
		{"cut two nodes apart", func() (string, error) { return n.cutPair(cores, nodes) }},
		{"cut the regions apart", n.cutRegions},
		{"cut a core from Cassandra", func() (string, error) { return n.cutFromCassandra(cores, cassandra) }},
		{"delay links", func() (string, error) { return n.delay(slices.Concat(nodes, cassandra)) }},
	}
	for _, s := range n.servers[len(cassandra):] {
		others = append(others, kind{"stop " + s.title, n.toOne([]*process.Process{s.Process}, n.killOrPause)})
	}
	return essential, others
}

func processes(nodes []*launcher.Node) (all []*process.Process) {
	for _, node := range nodes {
		all = append(all, node.Process)
	}
	return all
}

func names(processes ...*process.Process) (all []string) {
	for _, p := range processes {
		all = append(all, p.Name)
	}
	return all
}

func (n *Nemesis) pick(among []*process.Process) *process.Process {
	return among[n.random.IntN(len(among))]
}

func (n *Nemesis) toOne(among []*process.Process, harm func(*process.Process) error) func() (string, error) {
	return func() (string, error) {
		victim := n.pick(among)
		return victim.Name, harm(victim)
	}
}

func (n *Nemesis) killOrPause(p *process.Process) error {
	if n.random.IntN(2) == 0 {
		return n.pause(p)
	}
	return n.kill(p)
}

func (n *Nemesis) wipeRedis(p *process.Process) error {
	if n.harmed[p] {
		return n.kill(p) // it keeps nothing on disk
	}
	return n.cluster.Redis.Flush()
}

func (n *Nemesis) cut(from, to []string, bothWays bool) error {
	if n.network.impair(from, to, netfault.Condition{Cut: true}); bothWays {
		n.network.impair(to, from, netfault.Condition{Cut: true})
	}
	return nil
}

// cutOneWay makes a node deaf or mute, to the other nodes or to everything.
func (n *Nemesis) cutOneWay(nodes, cassandra []*process.Process) (string, error) {
	victim, rest, whom := n.pick(nodes), nodes, "the nodes"
	if n.random.IntN(2) == 0 {
		rest, whom = slices.Concat(nodes, cassandra), "the nodes and Cassandra"
	}
	if n.random.IntN(2) == 0 {
		return victim.Name + " to " + whom, n.cut(names(victim), names(rest...), false)
	}
	return whom + " to " + victim.Name, n.cut(names(rest...), names(victim), false)
}

func (n *Nemesis) cutPair(cores, nodes []*process.Process) (string, error) {
	core := n.pick(cores)
	other := n.pick(slices.DeleteFunc(slices.Clone(nodes), func(p *process.Process) bool { return p == core }))
	return core.Name + " and " + other.Name, n.cut(names(core), names(other), true)
}

func (n *Nemesis) cutRegions() (string, error) {
	sides := map[string][]string{}
	for _, node := range n.cluster.Nodes {
		sides[node.Region] = append(sides[node.Region], node.Name)
	}
	return "both ways", n.cut(sides[launcher.HomeRegion], sides[launcher.OtherRegion], true)
}

// cutFromCassandra may lose only the answers, so that commits land unknown to their writer.
func (n *Nemesis) cutFromCassandra(cores, cassandra []*process.Process) (string, error) {
	core, bothWays := n.pick(cores), n.random.IntN(2) == 0
	return fmt.Sprintf("%s, both ways %t", core.Name, bothWays), n.cut(names(cassandra...), names(core), bothWays)
}

func (n *Nemesis) delay(all []*process.Process) (string, error) {
	victim, by := n.pick(all), time.Duration(n.random.Int64N(int64(longestDelay))).Round(time.Millisecond)
	n.network.impair(names(victim), names(all...), netfault.Condition{Delay: by})
	return fmt.Sprint("from ", victim.Name, " by ", by), nil
}

// stepClocks sets about half of the clocks wrong, and the rest right. They stay so through
// the faults that follow.
func (n *Nemesis) stepClocks() (string, error) {
	var wrong []string
	var errs []error
	sure := n.random.IntN(len(n.cluster.Cores()))
	for i, node := range n.cluster.Nodes {
		by := clockErrors[n.random.IntN(len(clockErrors))]
		if node.Role == protocol.NodeEdge {
			by = max(by, slowestEdge)
		}
		if n.random.IntN(2) == 0 && i != sure {
			by = 0
		} else {
			wrong = append(wrong, fmt.Sprint(node.Name, " ", by))
		}
		errs = append(errs, setClock(node, by))
	}
	return strings.Join(wrong, ", "), errors.Join(errs...)
}

func (n *Nemesis) correctClocks() (err error) {
	for _, node := range n.cluster.Nodes {
		err = errors.Join(err, setClock(node, 0))
	}
	return err
}

func setClock(node *launcher.Node, by time.Duration) error {
	arguments := node.Command.Args
	return os.WriteFile(arguments[slices.Index(arguments, "--credentials")+1]+hook.ClockSuffix, []byte(by.String()), 0o600)
}
