package relaytest

import (
	"slices"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/edge/uplink"
	"github.com/dunlin-im/dunlin/internal/link/linktest"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

const shortGrace = 100 * time.Millisecond

func TestLostCoreResyncsItsRegionTwice(t *testing.T) {
	w := newWorld(t)
	eu, us := w.core("eu", "eu"), w.core("us", "us")
	edge := w.edge(uplink.Config{Grace: shortGrace}, eu, us)
	edge.open("eu", 1)
	edge.open("us", 2)
	us.cable.Cut()
	edge.await(2, resync)

	// It lived on for a while, and may have committed more.
	us.crash()
	linktest.Await(t, "gossip's verdict brings another resync", func() bool { return len(edge.got(2)) >= 2 })
	edge.wantNoResync(1)
}

func TestCoreThatWasNeverLinkedResyncsWhenGossipLosesIt(t *testing.T) {
	w := newWorld(t)
	eu, us := w.core("eu", "eu"), w.core("us", "us")
	us.cable.Cut()
	edge := w.edge(uplink.Config{Grace: shortGrace}, eu)
	edge.open("eu+us", 1)
	us.crash()
	edge.await(1, resync)
}

func TestShortBreakResyncsOnlyWhoWasSkipped(t *testing.T) {
	const untouched, acknowledged, inFlight, duringBreak, openedInBreak relay.SessionID = 1, 2, 3, 4, 5
	w := newWorld(t)
	eu, us := w.core("eu", "eu"), w.core("us", "us")
	edge := w.edge(uplink.Config{Grace: 5 * time.Second}, eu, us)
	edge.open("us", untouched, acknowledged, inFlight, duringBreak)
	us.deliver(1, "arrives", acknowledged)
	linktest.Must(t, us.Flush(t.Context()))

	us.cable.Stall()
	us.deliver(1, "lost", inFlight)
	us.cable.Cut()
	edge.open("us", openedInBreak)
	us.deliver(1, "lost", duringBreak)
	us.cable.Mend()

	for _, id := range []relay.SessionID{inFlight, duringBreak, openedInBreak} {
		edge.await(id, resync)
	}
	edge.wantNoResync(untouched)
	edge.wantNoResync(acknowledged)
}

func TestCoreThatServedWithoutTheTableSkippedAll(t *testing.T) {
	w := newWorld(t)
	eu, us := w.core("eu", "eu"), w.core("us", "us")
	us.cable.Cut()
	edge := w.edge(uplink.Config{}, eu)
	edge.open("eu", 1)
	edge.open("us", 2)
	us.cable.Mend()
	edge.await(2, resync)
	edge.wantNoResync(1)
}

func TestResyncAllIsSpreadOverTime(t *testing.T) {
	w := newWorld(t)
	core := w.core("core", "eu")
	edge := w.edge(uplink.Config{Grace: shortGrace, ResyncsPerSecond: 1000}, core)
	everyone := sessions(100)
	edge.open("eu", everyone...)
	core.ResyncAll()
	for _, id := range everyone {
		edge.await(id, resync)
	}
	edge.mu.Lock()
	defer edge.mu.Unlock()
	if edge.largestAudience > 10 {
		t.Errorf("%d sessions were told at once", edge.largestAudience)
	}
}

func TestCleanRestartResyncsNobody(t *testing.T) {
	w := newWorld(t)
	eu, witness := w.core("eu", "eu"), w.core("witness", "us")
	edge := w.edge(uplink.Config{Grace: shortGrace}, eu, witness)
	edge.open("eu", 1)
	edge.open("us", 2)
	eu.deliver(1, "before", 1)
	eu.stop()
	eu = w.core("eu", "eu")
	eu.deliver(1, "after", 1)
	edge.await(1, "after")
	linktest.Await(t, "the edge's gossip has the new run", func() bool {
		node, _ := edge.gossip.Member("eu")
		return node.Incarnation == eu.gossip.Self().Incarnation
	})

	// Any resync for the restart is due before the one for a later failure.
	witness.cable.Cut()
	if edge.await(2, resync); !slices.Equal(edge.got(1), []string{"before", "after"}) {
		t.Errorf("across the restart the session got %q", edge.got(1))
	}
}

func TestUnreachableLiveCoreClosesItsRegion(t *testing.T) {
	w := newWorld(t)
	eu, us := w.core("eu", "eu"), w.core("us", "us")
	edge := w.edge(uplink.Config{Grace: shortGrace, GiveUp: time.Second}, eu, us)
	edge.open("eu", 1)
	edge.open("eu+us", 2)
	us.cable.Cut()
	edge.awaitClose(2, protocol.CodeUnavailable)
	if _, err := edge.tryOpen(3, "us"); !protocol.HasCode(err, protocol.CodeUnavailable) {
		t.Errorf("a new session of that region: %v", err)
	}
	if edge.open("eu", 4); edge.closeReason(1) != nil {
		t.Errorf("a session of another region was closed: %v", edge.closeReason(1))
	}
	us.cable.Mend()
	linktest.Await(t, "the region is served again", func() bool { _, err := edge.tryOpen(5, "us"); return err == nil })
}

func TestWorkspaceThatGainsARegionResyncs(t *testing.T) {
	w := newWorld(t)
	core := w.core("core", "eu")
	edge := w.edge(uplink.Config{RegionsRefresh: 20 * time.Millisecond}, core)
	edge.open("eu", 1)
	core.with(func() { core.regions = []string{"eu", "us"} })
	edge.await(1, resync)
}
