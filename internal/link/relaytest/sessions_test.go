package relaytest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/edge/uplink"
	"github.com/dunlin-im/dunlin/internal/link/linktest"
	"github.com/dunlin-im/dunlin/protocol"
)

func TestOpenReturnsOnceTheCoresKnow(t *testing.T) {
	w := newWorld(t)
	near, far := w.core("near", "eu"), w.core("far", "us")
	edge := w.edge(uplink.Config{}, near, far)
	if epoch, err := edge.tryOpen(1, "eu+us"); epoch != "epoch of near" || err != nil || !near.has(1) || !far.has(1) {
		t.Errorf("Open = %q, %v; the cores know: %t, %t", epoch, err, near.has(1), far.has(1))
	}
	if epoch, err := edge.tryOpen(2, "not-near"); epoch != "epoch of far" {
		t.Errorf("after the nearest core failed, Open = %q, %v", epoch, err)
	}
	if _, err := edge.tryOpen(3, "refused"); !protocol.HasCode(err, protocol.CodeForbidden) {
		t.Errorf("a refused workspace: %v", err)
	}
	edge.Close(1)
	linktest.Await(t, "the close is known, and the load gossiped", func() bool {
		node, _ := far.gossip.Member("edge-1")
		return !near.has(1) && !far.has(1) && node.Sessions == 1 && node.TableVersion == 3 && edge.uplink.Sessions() == 1
	})
}

func TestGossipAloneLocatesASession(t *testing.T) {
	w := newWorld(t)
	near, far := w.core("near", "eu"), w.core("far", "us")
	edge := w.edge(uplink.Config{DropAnnouncements: true}, near, far)
	edge.open("us", 1)
	far.deliver(0, "found\n", 1)
	edge.await(1, "found\n")

	// More changes than events can carry leave the core behind, and it pulls.
	edge.open("us", sessions(300)[1:]...)

	// Open waits for no core here, so the frame must wait instead.
	edge.open("nowhere", 1000)
	edge.Frame(1000, []byte("early"))
	near.wantFrame("early").settle()

	// With no link at all, an event still gets through.
	linktest.Await(t, "the far core has caught up", func() bool { return far.has(1000) })
	far.cable.Cut()
	edge.open("eu", 2000)
	linktest.Await(t, "the unlinked core hears of the session", func() bool { return far.has(2000) })
}

func TestDeliveryToTenThousandCrossesTheLinkOnce(t *testing.T) {
	w := newWorld(t)
	first := w.core("first", "eu")
	edge := w.edge(uplink.Config{}, first)
	everyone := sessions(10_000)
	edge.open("eu", everyone...)
	core := w.core("second", "eu") // gets the whole table, in parts
	if !core.has(1) || !core.has(10_000) {
		t.Fatal("AwaitTables returned without the table")
	}

	frames := strings.Repeat("x", 100_000)
	before := core.cable.BytesFromCore()
	core.deliver(7, frames, everyone...)
	linktest.Must(t, core.Flush(t.Context()))
	for _, id := range everyone {
		if got := edge.got(id); len(got) != 1 || len(got[0]) != len(frames) {
			t.Fatalf("after Flush, session %d has %d deliveries", id, len(got))
		}
	}
	if crossed := core.cable.BytesFromCore() - before; crossed >= 2*int64(len(frames)) {
		t.Errorf("%d bytes crossed for frames of %d", crossed, len(frames))
	}
}

func TestSmallDeliveryPassesABurstButNotItsOwnStream(t *testing.T) {
	const large, direct, burst = 100, 200, 100
	w := newWorld(t)
	core := w.core("core", "eu")
	edge := w.edge(uplink.Config{}, core)
	edge.open("eu", 1)

	core.cable.Stall()
	var want []string
	for i := range burst {
		want = append(want, fmt.Sprintf("%-30000d", i))
		core.deliver(large, want[i], 1)
	}
	core.deliver(large, "same channel", 1)
	core.deliver(direct, "direct", 1)
	core.cable.Mend()

	got := edge.await(1, "same channel")
	passed := slices.Index(got, "direct")
	if passed < 0 || passed > burst/2 {
		t.Fatalf("the direct message came at %d of %d", passed, len(got))
	}
	if !slices.Equal(slices.Delete(got, passed, passed+1), append(want, "same channel")) {
		t.Error("the large channel lost its order")
	}
}

func TestEdgeThatGossipLosesLosesItsEntriesAndLink(t *testing.T) {
	w := newWorld(t)
	core := w.core("core", "eu")
	edge := w.edge(uplink.Config{}, core)
	edge.open("eu", 1)

	// The process lives on and dials again, as one that was only paused does. Its
	// session is resynced because the core had to take its table anew.
	edge.gossip.Leave()
	edge.await(1, resync)
	linktest.Await(t, "the core has the session again", func() bool { return core.has(1) })
	core.with(func() {
		if core.attached != 1 {
			t.Errorf("one incarnation was attached %d times", core.attached)
		}
	})

	edge.uplink.Close()
	linktest.Await(t, "the core forgets the session", func() bool { return !core.has(1) })
}
