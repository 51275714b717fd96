package memory

import "testing"

const mib = 1 << 20

func TestBuffersWithoutPointersAreNotDoubled(t *testing.T) {
	for _, tt := range []struct {
		name string
		heap heap
		want int
	}{
		{"before the first collection", heap{}, 100},
		{"a small heap", heap{live: 30 * mib, scanned: 20 * mib}, 100},
		{"mostly buffers", heap{live: 300 * mib, scanned: 20 * mib}, 40},
		{"mostly sessions", heap{live: 3000 * mib, scanned: 2000 * mib}, 100},
		{"never zero", heap{live: 100_000 * mib}, 10},
	} {
		if got := tt.heap.pace(); got != tt.want {
			t.Errorf("%s: GOGC is %d, want %d", tt.name, got, tt.want)
		}
	}
}

func TestMemoryIsGivenBackOnlyWhenQuietAndGrown(t *testing.T) {
	k := keeper{lowest: 20 * mib}
	for _, step := range []struct {
		name string
		heap heap
		want bool
	}{
		{"quiet, and no larger", heap{resident: 21 * mib}, false},
		{"busy", heap{allocated: 50 * mib, resident: 60 * mib}, false},
		{"quiet again", heap{allocated: 50*mib + 100, resident: 60 * mib}, true},
	} {
		if got := k.hasSpare(step.heap); got != step.want {
			t.Errorf("%s: %v, want %v", step.name, got, step.want)
		}
	}
}

func TestTheRuntimeHasEveryReading(t *testing.T) {
	if h := read(); h.allocated == 0 || h.resident == 0 {
		t.Errorf("the heap is %+v", h)
	}
}
