package relaytest

import (
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/edge/uplink"
	"github.com/dunlin-im/dunlin/internal/link/linktest"
	"github.com/dunlin-im/dunlin/protocol"
)

func TestUnsettledFramesAreSentAgainInOrder(t *testing.T) {
	w := newWorld(t)
	near, far := w.core("near", "eu"), w.core("far", "us")
	edge := w.edge(uplink.Config{}, near, far)
	edge.open("eu+us", 1)
	frames := []string{"one", "two", strings.Repeat("large", 10_000), "four"}
	var first []relayed
	for _, frame := range frames {
		edge.Frame(1, []byte(frame))
	}
	for _, frame := range frames {
		first = append(first, near.wantFrame(frame))
	}
	first[1].settle()
	linktest.Must(t, near.Flush(t.Context()))

	near.crash()
	edge.Frame(1, []byte("newer"))
	keys := map[string]bool{first[1].key: true}
	for _, before := range []relayed{first[0], first[2], first[3]} {
		if again := far.wantFrame(before.frame); again.key != before.key {
			t.Errorf("the key %q became %q", before.key, again.key)
		}
		keys[before.key] = true
	}
	if keys[far.wantFrame("newer").key] = true; len(keys) != 5 {
		t.Errorf("five frames have the keys %v", keys)
	}
}

func TestSessionStaysWithADrainingCoreUntilItsFramesSettle(t *testing.T) {
	w := newWorld(t)
	near, far := w.core("near", "eu"), w.core("far", "us")
	edge := w.edge(uplink.Config{}, near, far)
	edge.open("eu+us", 1, 2)
	edge.Frame(1, []byte("in progress"))
	inProgress := near.wantFrame("in progress")

	drained := make(chan error, 1)
	go func() { drained <- near.Drain(t.Context()) }()
	linktest.Await(t, "the core drains", func() bool { return near.server.State() == protocol.NodeDraining })
	linktest.Must(t, near.Flush(t.Context()))
	edge.Frame(1, []byte("held"))
	edge.Frame(2, []byte("another session's"))
	far.wantFrame("another session's")
	if len(drained) > 0 {
		t.Error("Drain returned with a frame in progress")
	}
	inProgress.settle()
	far.wantFrame("held")
	linktest.Must(t, linktest.Receive(t, drained))
}

func TestFrameThatADrainingCoreIgnoredMovesAfterItsGoodbye(t *testing.T) {
	w := newWorld(t)
	near, far := w.core("near", "eu"), w.core("far", "us")
	edge := w.edge(uplink.Config{}, near, far)
	edge.open("eu+us", 1)
	near.cable.Stall()
	edge.Frame(1, []byte("crossed the drain"))
	linktest.Must(t, near.Drain(t.Context()))
	near.cable.Mend()
	near.stop()
	far.wantFrame("crossed the drain")
	if len(near.frames) > 0 {
		t.Error("the draining core took the frame")
	}
}

func TestSessionsSpreadOverTheNearestRegionOfTheirWorkspace(t *testing.T) {
	w := newWorld(t)
	local, a, b := w.core("local", "eu"), w.core("a", "us"), w.core("b", "us")
	edge := w.edge(uplink.Config{}, local, a, b)
	everyone := sessions(100)
	edge.open("us", everyone...)
	for _, id := range everyone {
		edge.Frame(id, []byte("hello"))
	}
	linktest.Await(t, "region us has every frame", func() bool { return len(a.frames)+len(b.frames) == len(everyone) })
	if min(len(a.frames), len(b.frames)) < 30 {
		t.Errorf("the cores got %d and %d", len(a.frames), len(b.frames))
	}
}

func TestFramesOutliveTheirSession(t *testing.T) {
	w := newWorld(t)
	core := w.core("core", "eu")
	edge := w.edge(uplink.Config{}, core)
	edge.open("eu", 1)
	core.cable.Cut()
	edge.awaitReady(false)
	edge.Frame(1, []byte("last words"))
	edge.Close(1)
	core.cable.Mend()
	core.wantFrame("last words").settle()
	linktest.Await(t, "the session is closed at the core", func() bool { return !core.has(1) })
}

func TestFramesAreBounded(t *testing.T) {
	w := newWorld(t)
	core := w.core("core", "eu")
	edge := w.edge(uplink.Config{SessionBytes: 2500, TotalBytes: 4000, Grace: 100 * time.Millisecond, CoreWait: 300 * time.Millisecond}, core)
	edge.open("eu", 1, 2, 3)
	kilobyte := strings.Repeat("x", 1000)
	for range 3 {
		edge.Frame(1, []byte(kilobyte))
	}
	edge.awaitClose(1, protocol.CodeOverloaded)
	edge.Frame(1, []byte("after the gap"))
	for range 2 {
		edge.Frame(2, []byte(kilobyte))
	}
	edge.awaitClose(2, protocol.CodeOverloaded)
	for range 3 {
		core.wantFrame(kilobyte).settle()
	}
	linktest.Must(t, core.Flush(t.Context()))
	edge.Frame(3, []byte(kilobyte))
	core.wantFrame(kilobyte)

	core.crash()
	edge.awaitClose(3, protocol.CodeUnavailable)
}

func TestWatchAndUnsettledFramesMoveWhenTheirCoreFails(t *testing.T) {
	w := newWorld(t)
	near, far := w.core("near", "eu"), w.core("far", "us")
	edge := w.edge(uplink.Config{}, near, far)
	edge.open("eu+us", 1)
	const watch = `{"type":"presence","id":1,"user_ids":["bob"]}`
	edge.Frame(1, []byte(watch))
	near.wantFrame(watch).settle()
	linktest.Must(t, near.Flush(t.Context()))
	edge.Frame(1, []byte("unsettled"))
	if near.wantFrame("unsettled").again {
		t.Error("a frame's first trip is marked as a repeat")
	}
	near.crash()
	if !far.wantFrame("unsettled").again {
		t.Error("the repeat is not marked")
	}
	far.wantFrame(`{"type":"presence","background":true,"user_ids":["bob"]}`)
}
