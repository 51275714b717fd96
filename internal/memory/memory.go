// Package memory keeps a server's heap near what it uses.
package memory

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	lookEvery = time.Second
	// A process that allocates less than quietBytes between looks is quiet. It gives back
	// what it has taken since it last did, once that is spareBytes.
	quietBytes, spareBytes = 128 << 10, 4 << 20
	// After giving back, it waits restRatio times as long as that took.
	restRatio = 100

	defaultPercent = 100
	// leastGarbage may gather between collections, unless less than that is live.
	leastGarbage = 96 << 20
	percentStep  = 10
)

// heap is a reading of the runtime's.
type heap struct {
	// allocated only rises. Of live, scanned holds pointers.
	allocated, live, scanned, resident uint64
	percent                            int
}

func read() heap {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"},
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/gc/gogc:percent"},
	}
	metrics.Read(samples)
	at := func(i int) uint64 { return samples[i].Value.Uint64() }
	return heap{at(0), at(1), at(2), at(3) - at(4), int(at(5))}
}

// pace returns the GOGC that suits a heap. A collection costs by what holds pointers, and
// most of a large heap is storage's buffers, which hold none and need not be doubled.
func (h heap) pace() int {
	percent := 100 * max(leastGarbage, 2*h.scanned) / max(h.live, 1)
	return min(int(percent)/percentStep*percentStep+percentStep, defaultPercent)
}

// keeper decides when to give memory back.
type keeper struct {
	allocated uint64
	// lowest is the least that has been resident since memory was last given back.
	lowest uint64
}

func (k *keeper) hasSpare(h heap) bool {
	quiet := h.allocated-k.allocated < quietBytes
	k.allocated, k.lowest = h.allocated, min(k.lowest, h.resident)
	return quiet && h.resident >= k.lowest+spareBytes
}

// Tend runs until ctx ends. It paces the collector, unless GOGC is set to other than its
// default. And when the process falls quiet it returns free memory to the system, which
// the runtime would do only over minutes.
func Tend(ctx context.Context) {
	var k keeper
	paces := read().percent == defaultPercent
	for wait := lookEvery; ; {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
		h := read()
		if paces && h.pace() != h.percent {
			debug.SetGCPercent(h.pace())
		}
		if wait = lookEvery; k.hasSpare(h) {
			began := time.Now()
			runtime.GC() // pools are emptied only by a second collection
			debug.FreeOSMemory()
			k.lowest, wait = read().resident, max(wait, restRatio*time.Since(began))
		}
	}
}
