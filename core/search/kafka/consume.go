package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dunlin-im/dunlin/core/search"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
)

const (
	// A consumer holds one batch, and one fetch from each broker.
	maxBatch      = 5000
	maxFetchBytes = 2 << 20
	// batchInterval gathers a steady trickle into few writes, each of which costs a sync.
	batchInterval = 100 * time.Millisecond

	// sessionTimeout is how long a dead core keeps its partitions. Brokers allow no less
	// by default.
	sessionTimeout = 6 * time.Second
	leaveTimeout   = 2 * time.Second
	// topicCheck is how often a consumer looks whether its topic has been replaced.
	topicCheck = 10 * time.Second

	firstRetry, longestRetry = 100 * time.Millisecond, 3 * time.Second
	// logInterval keeps a long outage to a few lines.
	logInterval = time.Minute
)

// keepTrying calls try until it succeeds or ctx ends.
func (q *Queue) keepTrying(ctx context.Context, what string, try func(context.Context) error) {
	for failures := 1; ctx.Err() == nil; failures++ {
		err := try(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		q.warn(what, err)
		retry.Sleep(ctx, retry.Backoff(firstRetry, longestRetry, failures), nil)
	}
}

// warn is only for the consumer's goroutine.
func (q *Queue) warn(what string, err error) {
	if time.Since(q.warned[what]) >= logInterval {
		q.warned[what] = time.Now()
		q.config.Logger.Warn("cannot "+what, "topic", q.config.Topic, "error", err)
	}
}

// consume is one membership of the group. It ends only with ctx, or with an error that a
// new client may mend.
func (q *Queue) consume(ctx context.Context) error {
	// A client that consumes would try to join before the topic exists.
	client, err := q.newClient()
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	topicID, err := q.prepareTopic(ctx, admin)
	if err != nil {
		return err
	}
	member, leave, err := q.join(admin)
	if err != nil {
		return err
	}
	defer leave()
	for {
		if err := q.consumeFor(ctx, member, topicCheck); err != nil {
			return err
		}
		// Through an outage it stays a member, or the group would wait for it afterwards.
		if id, err := q.findTopic(ctx, admin); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			q.warn("reach Kafka", err)
		} else if id != topicID {
			return errors.New("the topic has been replaced")
		}
	}
}

func (q *Queue) join(admin *kadm.Client) (member *kgo.Client, leave func(), err error) {
	life, end := context.WithCancel(context.Background())
	member, err = q.newClient(
		kgo.WithContext(life), kgo.ConsumeTopics(q.config.Topic), kgo.FetchMaxBytes(maxFetchBytes),
		kgo.ConsumerGroup(q.config.Group), kgo.SessionTimeout(sessionTimeout), kgo.HeartbeatInterval(sessionTimeout/12),
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Second),
		// Left to itself, the client would skip what the retention has removed.
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.AdjustFetchOffsetsFn(func(ctx context.Context, committed positions) (positions, error) {
			return q.resume(ctx, admin, committed)
		}),
	)
	if err != nil {
		end()
		return nil, nil, err
	}
	return member, func() {
		ctx, cancel := context.WithTimeout(life, leaveTimeout)
		defer cancel()
		_ = member.LeaveGroupContext(ctx) // failing that, its session runs out
		end()
		member.Close()
	}, nil
}

// consumeFor indexes batches for a while. A batch may be indexed twice, or after its
// partition has moved to another core, and versions make that harmless.
func (q *Queue) consumeFor(ctx context.Context, member *kgo.Client, while time.Duration) error {
	polling, cancel := context.WithTimeout(ctx, while)
	defer cancel()
	for polling.Err() == nil {
		fetches := member.PollRecords(polling, maxBatch)
		began := time.Now()
		for _, failure := range fetches.Errors() {
			if err := q.mend(ctx, failure.Err); err != nil {
				return fmt.Errorf("partition %d: %w", failure.Partition, err)
			}
		}
		records := fetches.Records()
		q.noteHandling(records)
		changes, err := q.changesIn(records)
		if err != nil {
			return err
		}
		if len(changes) > 0 {
			q.keepTrying(ctx, "index events from Kafka", func(ctx context.Context) error { return q.config.Index.Publish(ctx, changes) })
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		member.MarkCommitRecords(records...)
		if len(records) < maxBatch {
			q.noteHandling(nil)
			retry.Sleep(polling, batchInterval-time.Since(began), nil)
		}
	}
	return nil
}

// mend returns nil if the member can carry on after a poll's error.
func (q *Queue) mend(ctx context.Context, err error) error {
	if _, rejoining := errors.AsType[*kgo.ErrGroupSession](err); rejoining {
		q.warn("stay in Kafka's consumer group", err)
		return nil
	}
	if _, truncated := errors.AsType[*kgo.ErrDataLoss](err); truncated {
		q.keepTrying(ctx, "rebuild the index", q.rebuild)
		return nil
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}

// changesIn fails at a record that only a newer core can read, which keeps it for one.
func (q *Queue) changesIn(records []*kgo.Record) ([]search.Change, error) {
	changes := make([]search.Change, 0, len(records))
	for _, record := range records {
		v, err := decode(record.Value)
		if err != nil {
			err = fmt.Errorf("offset %d of partition %d: %w", record.Offset, record.Partition, err)
		}
		switch {
		case errors.Is(err, store.ErrNewerFormat):
			return nil, err
		case err != nil:
			q.warn("read a record from Kafka, which is skipped", err)
		case v.Region == q.config.Region:
			changes = append(changes, v.Change)
		}
	}
	return changes, nil
}
