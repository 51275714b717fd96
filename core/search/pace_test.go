package search

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/dunlin-im/dunlin/core/overload"
)

func TestIndexingStandsBackOnlyUnderLoadAndNeverForGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var load overload.Gauge
		waited := func() time.Duration {
			began := time.Now()
			yield(t.Context(), &load, floorRate)
			return time.Since(began)
		}
		if got := waited(); got != calmLead*glanceEvery {
			t.Errorf("with no load it waits %v", got)
		}
		load.Add(int(overload.Typing))
		if got := waited(); got != time.Second {
			t.Errorf("under load it waits %v after a second's worth of events", got)
		}
	})
}
