package overload

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestLongWorkStandsBackOnlyUnderLoadAndNeverForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var load Gauge
		waited := func() time.Duration {
			began := time.Now()
			load.Yield(t.Context(), time.Second)
			return time.Since(began)
		}
		if got := waited(); got != calmLead*glanceEvery {
			t.Errorf("with no load it waits %v", got)
		}
		load.Add(int(Typing))
		if got := waited(); got != time.Second {
			t.Errorf("under load it waits %v, not the second allowed", got)
		}
	})
}
