//go:build !race

// The race detector makes sync.Pool drop items at random.

package gather

import (
	"testing"
	"testing/synctest"
	"time"
)

type counter struct {
	stream
	count int
}

func (c *counter) Write(p []byte) (int, error) {
	c.count++
	return len(p), nil
}

func TestHoldingAndFlushingAllocateNothingForEachWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const runs = 20
		p, frames := busyPacer(), [][]byte{[]byte("event\n")}
		streams, writers := make([]counter, 1000), make([]*Writer, 1000)
		for i := range writers {
			writers[i] = p.NewWriter(&streams[i], time.Minute, nil)
		}
		allocations := testing.AllocsPerRun(runs, func() {
			for range 3 {
				for _, w := range writers {
					w.Add(frames, len(frames[0]))
				}
			}
			time.Sleep(maxHold)
			synctest.Wait()
		})
		// A goroutine that relieves another costs one.
		if allocations > 30 || streams[0].count != runs+1 {
			t.Errorf("%v allocations for 3,000 deliveries, and %d writes to a stream in %d rounds", allocations, streams[0].count, runs+1)
		}
	})
}
