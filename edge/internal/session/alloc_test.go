//go:build !race

// The race detector makes sync.Pool drop items at random.

package session

import (
	"testing"

	"github.com/dunlin-im/dunlin/protocol/relay"
)

func TestDeliveringAndWritingAllocateNothing(t *testing.T) {
	b := newBench(t, 1000)
	deliveries := []relay.Delivery{
		{Sessions: b.ids[:1], Frames: []byte("ack\n")},
		{Sessions: b.ids, Frames: []byte("event\n")},
		{Sessions: b.ids, Frames: []byte("event\n")},
	}
	allocations := testing.AllocsPerRun(100, func() {
		b.written = b.written[:0]
		b.Deliver(deliveries)
		b.writeAll()
	})
	if allocations != 0 {
		t.Errorf("%v allocations for 2,001 deliveries, want none", allocations)
	}
}
