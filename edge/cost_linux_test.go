//go:build !race

// The race detector changes what memory costs.

package edge

import (
	"net"
	"runtime"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

// None of these tests is parallel, since each measures the whole process.

func liveHeap() int {
	runtime.GC()
	runtime.GC() // empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAnIdleWebSocketHoldsNoGoroutineAndNoBuffer(t *testing.T) {
	const count = protocol.MaxUserConnections - 1
	// The client's socket and the fake core's record count too.
	const budget = 2500
	f := newFixture(t, plainWS).start()
	f.signInRaw(f.dialTCP())
	goroutines, heap := runtime.NumGoroutine(), liveHeap()
	conns := make([]net.Conn, count)
	for i := range conns {
		conns[i] = f.signInRaw(f.dialTCP()).conn
	}
	await(t, "the handlers' goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
	each := (liveHeap() - heap) / count
	t.Logf("%d bytes a connection", each)
	if each > budget {
		t.Errorf("over the budget of %d", budget)
	}
	runtime.KeepAlive(conns)
}

func TestADeliveryToASocketAllocatesNothing(t *testing.T) {
	for _, v := range []variant{plainWS, secureWS} {
		f := newFixture(t, v).start()
		c := f.signInRaw(f.dialTCP())
		delivery, buf := deliveryOf("event\n", f.core.sessionOf("alice").ID), make([]byte, 100)
		allocations := testing.AllocsPerRun(200, func() {
			f.core.edge.Deliver(delivery)
			_, err := c.in.Read(buf)
			check(t, err)
		})
		// The client's crypto/tls allocates once for each read.
		if allowed := map[bool]float64{true: 1}[v.tls]; allocations > allowed {
			t.Errorf("%v allocations a delivery over %s", allocations, v.name)
		}
	}
}

func TestADeliveryOverWebTransportAllocatesLittle(t *testing.T) {
	// Nearly all of it is the libraries', for a packet and its acknowledgment at both ends.
	const budget = 30
	f := newFixture(t, pinnedWT).start()
	c := f.signIn("alice")
	delivery := deliveryOf("event\n", f.core.sessionOf("alice").ID)
	allocations := testing.AllocsPerRun(200, func() {
		f.core.edge.Deliver(delivery)
		c.next()
	})
	t.Logf("%v allocations a delivery", allocations)
	if allocations > budget {
		t.Errorf("over the budget of %d", budget)
	}
}

func TestShutdownLeavesNoGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	for _, v := range everyVariant {
		t.Run(v.name, func(t *testing.T) { newFixture(t, v).start().signIn("alice").wantWorking() })
	}
	await(t, "every goroutine to end", func() bool { return runtime.NumGoroutine() <= before })
}
