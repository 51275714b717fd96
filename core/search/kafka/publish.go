package kafka

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dunlin-im/dunlin/core/search"
)

// producer is a client that has never failed. After a failure the topic may be gone or
// new, so the next client starts by looking.
type producer struct {
	*kgo.Client
	foundTopic atomic.Bool
}

// Publish implements [search.Sink]. It holds nothing once it has returned, so an outage
// costs no memory.
func (q *Queue) Publish(ctx context.Context, changes []search.Change) (err error) {
	records := make([]*kgo.Record, len(changes))
	for i := range changes {
		if records[i], err = q.encode(&changes[i]); err != nil {
			return err
		}
	}
	p, err := q.currentProducer()
	if err == nil {
		err = q.produce(ctx, p, records)
	}
	if err != nil {
		if ctx.Err() == nil {
			q.discard(p)
		}
		return fmt.Errorf("publish to the Kafka topic %s: %w", q.config.Topic, err)
	}
	return nil
}

func (q *Queue) produce(ctx context.Context, p *producer, records []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if !p.foundTopic.Load() {
		if _, err := q.prepareTopic(ctx, kadm.NewClient(p.Client)); err != nil {
			return err
		}
		p.foundTopic.Store(true)
	}
	return p.ProduceSync(ctx, records...).FirstErr()
}

func (q *Queue) currentProducer() (*producer, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.producer == nil {
		// Its defaults hash keys as Kafka's own clients do, keep a partition's order
		// through retries, and wait for every replica that is in sync.
		client, err := q.newClient(kgo.AllowIdempotentProduceCancellation())
		if err != nil {
			return nil, err
		}
		q.producer = &producer{Client: client}
	}
	return q.producer, nil
}

// discard closes p, unless that has been done.
func (q *Queue) discard(p *producer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if p != nil && p == q.producer {
		p.Close()
		q.producer = nil
	}
}
