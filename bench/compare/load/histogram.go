package load

import (
	"math"
	"math/bits"
	"time"
)

// A histogram has this many buckets for each doubling, so it is right to within 1%.
const (
	precisionBits = 7
	perDoubling   = 1 << precisionBits
)

// Histogram counts latencies, of which there are too many to keep.
type Histogram struct {
	Count   int64
	buckets [64 * perDoubling]int64
}

func bucketOf(d time.Duration) int {
	nanoseconds := uint64(max(d, 0))
	shift := max(bits.Len64(nanoseconds)-precisionBits-1, 0)
	return shift*perDoubling + int(nanoseconds>>shift)
}

// Add counts one latency.
func (h *Histogram) Add(d time.Duration) {
	h.buckets[bucketOf(d)]++
	h.Count++
}

// Percentile returns the latency that p percent do not exceed, rounded up.
func (h *Histogram) Percentile(p float64) time.Duration {
	if h.Count == 0 {
		return 0
	}
	rank := int64(math.Ceil(p * float64(h.Count) / 100))
	for bucket, count := range &h.buckets {
		if rank -= count; rank <= 0 {
			shift := max(bucket/perDoubling-1, 0)
			return time.Duration((bucket-shift*perDoubling+1)<<shift - 1)
		}
	}
	return 0
}

// AtLeast returns how many latencies reach d, when rounded up.
func (h *Histogram) AtLeast(d time.Duration) (count int64) {
	for _, some := range h.buckets[bucketOf(d):] {
		count += some
	}
	return count
}
