//go:build cluster

package clustertest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// Each core of the home region is killed in turn, since only one of them holds any
// given session or the workspace's own records.
func TestCoreKilled(t *testing.T) {
	l := startCluster(t).startLoad(pinned)
	for i, victim := range l.Cores()[:2] {
		killed := l.inject(victim.Kill)
		l.awaitProgress()
		l.logStall("kill -9 of "+victim.Name, killed)
		l.awaitSoleOwner(l.Cores()[1-i])
		l.awaitLastEvents()
		check(t, victim.Start())
		l.awaitHealth()
		l.awaitProgress()
	}
	l.verify()
}

func TestCorePausedReplacedAndWoken(t *testing.T) {
	l := startCluster(t).startLoad(pinned)
	sleeper, heir := l.Cores()[0], l.Cores()[1]
	paused := l.inject(sleeper.Pause)
	l.awaitProgress()
	l.logStall("a pause of "+sleeper.Name, paused)
	l.awaitSoleOwner(heir)
	l.awaitLastEvents()
	// It wakes to commands that waited in its sockets, and to shards that it believes its own.
	check(t, sleeper.Resume())
	l.verify()
}

// With its heir paused in turn, a woken core cannot learn from anyone but the journal
// that it was replaced, and every send of its region must go through it.
func TestWokenCoreAloneAcknowledgesNothingStale(t *testing.T) {
	l := startCluster(t).startLoad(pinned)
	sleeper, heir := l.Cores()[1], l.Cores()[0]
	paused := l.inject(sleeper.Pause)
	l.awaitProgress()
	l.logStall("a pause of "+sleeper.Name, paused)
	l.awaitSoleOwner(heir)

	l.inject(heir.Pause)
	check(t, sleeper.Resume())
	l.awaitProgress()
	l.awaitSoleOwner(sleeper)
	check(t, heir.Resume())
	l.verify()
}

// There is no load here: a refused commit would tell the woken core before a read had to.
func TestWokenCoreAloneServesNoStaleRead(t *testing.T) {
	c := startCluster(t)
	sleeper, heir := c.Cores()[0], c.Cores()[1]
	channels := c.createChannels("c", east, 8, []string{"ann"})
	ann := &device{t: t, user: "ann", edge: c.edgeIn(east), client: c.client(c.edgeIn(east), "ann"), ledger: &ledger{}}
	sendToEach := func() {
		for _, channel := range channels {
			number, request := ann.ledger.begin(ann.user, ann.user, channel)
			sent := must(ann.client.Send(bounded(t), request))(t)
			ann.ledger.ack(number, sent.Seq, sent.TS)
		}
	}
	sendToEach()
	check(t, sleeper.Pause())
	c.awaitSoleOwner(heir)
	sendToEach()

	check(t, heir.Pause())
	check(t, sleeper.Resume())
	for _, channel := range channels {
		await(t, "a read of "+channel, func() error { return ann.readHistory(t.Context(), channel) })
	}
	ann.readList(t.Context())
	sends, reads := ann.ledger.snapshot()
	check(t, CheckReads(reads, sends))
	c.awaitSoleOwner(sleeper)
}

func TestEdgeKilled(t *testing.T) {
	l := startCluster(t).startLoad(roaming)
	i := slices.IndexFunc(l.Edges(), func(edge *launcher.Node) bool { return edge.Name == l.devices[0].conn.Status().Edge.Name })
	if i < 0 {
		t.Fatalf("a device is on no known edge: %+v", l.devices[0].conn.Status())
	}
	victim, survivor := l.Edges()[i], l.Edges()[1-i]
	killed := l.inject(victim.Kill)
	l.awaitProgress()
	l.logStall("kill -9 of "+victim.Name, killed)
	for _, d := range l.devices {
		if status := d.conn.Status(); status.Edge.Name != survivor.Name {
			t.Errorf("%s has not moved to %s: %+v", d.user, survivor.Name, status)
		}
	}
	await(t, "the dead edge to leave the list", func() error {
		edges, err := l.admin(survivor).Edges(bounded(t))
		if err == nil && (len(edges) != 1 || edges[0].Name != survivor.Name) {
			return fmt.Errorf("it has %+v", edges)
		}
		return err
	})
	l.awaitLastEvents()
	check(t, victim.Start())
	l.verify()
}

func TestRollingRestartOfCoresMakesNoStorm(t *testing.T) {
	l := startCluster(t).startLoad(pinned)
	disturbances := func() (count int) {
		for _, raw := range l.raws {
			count += int(raw.resyncs.Load() + raw.connects.Load())
		}
		for _, d := range l.devices {
			count += d.conn.Status().Connects
		}
		return count
	}
	before := disturbances()
	for i, core := range l.Cores()[:2] {
		stopped := l.inject(func() error { return core.Stop(bounded(t)) })
		l.awaitSoleOwner(l.Cores()[1-i])
		l.awaitProgress()
		l.startAgain(core)
		l.logStall("a restart of "+core.Name, stopped)
	}
	l.verify()
	if count := disturbances() - before; count != 0 {
		t.Errorf("restarting the cores caused %d resyncs and reconnections, want none", count)
	}
}

// This includes the other region's only core, which has nobody to hand its shards to.
func TestRollingRestartOfEveryNode(t *testing.T) {
	l := startCluster(t).startLoad(roaming)
	for _, node := range l.Nodes {
		stopped := l.inject(func() error { return node.Stop(bounded(t)) })
		if node.Role == protocol.NodeEdge {
			l.awaitProgress()
		}
		l.startAgain(node)
		l.logStall("a restart of "+node.Name, stopped)
	}
	for _, d := range l.devices {
		if status := d.conn.Status(); status.Connects < 2 || status.State != dunlin.Connected {
			t.Errorf("%s did not come through a restart of its edge: %+v", d.user, status)
		}
	}
	l.verify()
}

func (l *load) startAgain(node *launcher.Node) {
	l.t.Helper()
	check(l.t, node.Start())
	l.awaitHealth()
	l.awaitProgress()
}
