package overload

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLateInputLowersEveryThresholdForAWhile(t *testing.T) {
	for _, tt := range []struct {
		name           string
		backlog, first Work // first is the most valued work that is shed, or zero
		waited         time.Duration
	}{
		{"input on time", Typing - 1, 0, lateAfter},
		{"a little late", Typing - 1, Typing, lateAfter + halveEvery},
		{"later", Typing - 1, Presence, lateAfter + 2*halveEvery},
		{"later still", Typing - 1, GroupReceipts, lateAfter + 3*halveEvery},
		{"very late", Typing - 1, Commands, time.Second},
		{"a pause with little waiting", 50 << 10, 0, time.Hour},
	} {
		t.Run(tt.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var g Gauge
				g.Add(int(tt.backlog))
				g.InputWaited(tt.waited)
				g.InputWaited(0) // from another reader
				for _, work := range []Work{Typing, Presence, GroupReceipts, Commands} {
					if g.Sheds(work) != (work <= tt.first) {
						t.Errorf("Sheds(%d) = %v", work, g.Sheds(work))
					}
				}
				if time.Sleep(time.Second); g.Sheds(Typing) {
					t.Error("typing is still shed after a second")
				}
			})
		})
	}
}
