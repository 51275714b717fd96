package overload

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/internal/retry"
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

func TestLongWorkTakesTimeThatWritersOnlySoakUp(t *testing.T) {
	const longest = 5 * soakedShortening * glanceEvery
	for _, tt := range []struct {
		backlog Work
		share   float64
		want    time.Duration
	}{{Typing, 0.5, longest}, {Typing, 0.8, longest / soakedShortening}, {0, 0.8, longest}, {0, 0.5, calmLead * glanceEvery}} {
		synctest.Test(t, func(t *testing.T) {
			var load Gauge
			load.Add(int(tt.backlog))
			const every = glanceEvery / 20
			go func() {
				for ; t.Context().Err() == nil; retry.Sleep(t.Context(), every, nil) {
					load.Wrote(time.Duration(tt.share * float64(every) * float64(runtime.GOMAXPROCS(0))))
				}
			}()
			began := time.Now()
			if load.Yield(t.Context(), longest); time.Since(began) != tt.want {
				t.Errorf("%+v: it waits %v", tt, time.Since(began))
			}
		})
	}
}
