package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dunlin-im/dunlin/internal/telemetry"
)

// Measure adds the consumer's lag to a node's metrics, and the brokers to its readiness.
func (q *Queue) Measure(n *telemetry.Node) error {
	if n == nil {
		return nil
	}
	client, err := q.newClient()
	if err != nil {
		return err
	}
	q.prober = client
	n.Probes("kafka", telemetry.Optional, client.Ping)
	n.Lag("kafka", func() time.Duration {
		if written := q.handling.Load(); written != nil {
			return time.Since(*written)
		}
		return 0
	})
	return nil
}

// noteHandling takes each batch that is polled, empty ones too.
func (q *Queue) noteHandling(records []*kgo.Record) {
	if len(records) == 0 {
		q.handling.Store(nil)
		return
	}
	q.handling.Store(new(slices.MinFunc(records, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) }).Timestamp))
}
