package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/dunlin-im/dunlin/internal/retry"
)

const (
	maxReplicas = 3
	// longestSegment bounds how long a record outlasts the retention, since Kafka
	// deletes only whole segments.
	longestSegment = time.Hour
)

// prepareTopic is findTopic for a client that is about to use the topic. If that is not the
// one that the region used before, whatever the other held is lost.
func (q *Queue) prepareTopic(ctx context.Context, admin *kadm.Client) (string, error) {
	id, err := q.findTopic(ctx, admin)
	if err != nil {
		return "", err
	}
	return id, q.account(ctx, func(known *ledger) (lost bool) {
		if known.TopicID != id {
			lost, *known = known.TopicID != "", ledger{TopicID: id}
		}
		return lost
	})
}

// findTopic creates the topic if need be, and returns its id.
func (q *Queue) findTopic(ctx context.Context, admin *kadm.Client) (id string, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for asked := false; ; asked = true {
		metadata, err := admin.Metadata(ctx, q.config.Topic)
		topic := metadata.Topics[q.config.Topic]
		if err = cmp.Or(err, topic.Err); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return topic.ID.String(), err
		}
		if !asked {
			_, err = admin.CreateTopic(ctx, q.config.Partitions, int16(min(len(metadata.Brokers), maxReplicas)), map[string]*string{
				"cleanup.policy": new("delete"),
				"retention.ms":   milliseconds(q.config.Retention),
				"segment.ms":     milliseconds(min(q.config.Retention, longestSegment)),
			}, q.config.Topic)
			if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
				return "", fmt.Errorf("create the topic: %w", err)
			}
		}
		// The brokers learn of it a moment later.
		if retry.Sleep(ctx, firstRetry, nil); ctx.Err() != nil {
			return "", ctx.Err()
		}
	}
}

func milliseconds(d time.Duration) *string { return new(strconv.FormatInt(d.Milliseconds(), 10)) }
