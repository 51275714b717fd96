package turns

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestTurnsFollowWhatOthersTakeWithinBounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ms = time.Millisecond
		plan, turn := Plan{Shortest: 2 * ms, Longest: 10 * ms, Ratio: 0.5}, Start()
		others := []time.Duration{8 * ms, 100 * ms, 0, 0}
		var lengths []time.Duration
		for len(lengths) < len(others) {
			time.Sleep(ms)
			turn.Pass(plan, func(worked time.Duration) {
				time.Sleep(others[len(lengths)])
				lengths = append(lengths, worked)
			})
		}
		if want := []time.Duration{2 * ms, 4 * ms, 10 * ms, 2 * ms}; !slices.Equal(lengths, want) {
			t.Errorf("the turns last %v, want %v", lengths, want)
		}
	})
}
