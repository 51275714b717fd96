package kafka

import (
	"net/http/httptest"
	"testing"

	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/internal/telemetry/telemetrytest"
)

func TestLagLastsWhileTheIndexIsDown(t *testing.T) {
	f := newFixture(t, fake(t).ListenAddrs()...)
	q, node := f.start(), telemetry.New(telemetry.Config{Logger: f.config.Logger})
	defer node.Close()
	check(t, q.Measure(node))
	ops := httptest.NewServer(node.Handler())
	defer ops.Close()
	lag := func() float64 {
		samples, err := telemetrytest.Scrape(t.Context(), ops.URL)
		check(t, err)
		return samples.Of("dunlin_consumer_lag_seconds", "consumer=kafka").Sum()
	}
	f.down.Store(true)
	f.publish(q, "c", 1)
	f.await("the consumer to lag", func() bool { return lag() > 0 })
	f.down.Store(false)
	f.awaitIndexed("c", 1)
	f.await("it to catch up", func() bool { return lag() == 0 })
}
