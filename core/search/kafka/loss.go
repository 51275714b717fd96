package kafka

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dunlin-im/dunlin/core/store"
)

const ledgerVersion = 1

// ledger is what the region remembers of its topic, so that each loss is noticed, and
// causes one rebuild rather than one at every start.
type ledger struct {
	Version int    `json:"version"`
	TopicID string `json:"topic_id"`
	// Rebuilt is each partition's end before the last rebuild began. The index needs
	// no record below that.
	Rebuilt map[int32]int64 `json:"rebuilt,omitempty"`
}

// account lets edit change the ledger. If edit finds a loss, the rebuild is asked for
// before the change is stored, so that a crash between them cannot hide it.
func (q *Queue) account(ctx context.Context, edit func(*ledger) (lost bool)) error {
	_, err := store.Update(ctx, q.config.Registry, store.RecordName{Group: "kafka"}, func(stored []byte) ([]byte, error) {
		var known ledger
		if stored != nil {
			if err := json.Unmarshal(stored, &known); err != nil {
				return nil, err
			}
		}
		if known.Version > ledgerVersion {
			return nil, fmt.Errorf("%w (format %d; this one reads %d)", store.ErrNewerFormat, known.Version, ledgerVersion)
		}
		if lost := edit(&known); lost {
			if err := q.rebuild(ctx); err != nil {
				return nil, err
			}
		}
		known.Version = ledgerVersion
		return json.Marshal(&known, json.Deterministic(true))
	})
	return err
}

func (q *Queue) rebuild(ctx context.Context) error {
	if err := q.config.Rebuild(ctx); err != nil {
		return fmt.Errorf("rebuild the index after Kafka lost events: %w", err)
	}
	q.config.Logger.Warn("Kafka no longer has events that the search index needs, so that is being rebuilt from history", "topic", q.config.Topic)
	return nil
}

// positions is where the group stands in each partition of each topic.
type positions = map[string]map[int32]kgo.Offset

// resume moves each committed position that Kafka no longer has to its partition's start.
func (q *Queue) resume(ctx context.Context, admin *kadm.Client, committed positions) (positions, error) {
	topic := q.config.Topic
	starts, startErr := admin.ListStartOffsets(ctx, topic)
	ends, endErr := admin.ListEndOffsets(ctx, topic)
	if err := cmp.Or(startErr, endErr, starts.Error(), ends.Error()); err != nil {
		return nil, fmt.Errorf("list the offsets: %w", err)
	}
	// cutShort says that a partition lost its end, and perhaps more than was consumed.
	cutShort, missed := false, []int32(nil)
	for partition, position := range committed[topic] {
		start, next := starts[topic][partition].Offset, position.EpochOffset().Offset // negative if none was committed
		switch {
		case next > ends[topic][partition].Offset:
			cutShort = true
		case next >= start:
			continue
		case start > 0:
			missed = append(missed, partition)
		}
		committed[topic][partition] = kgo.NewOffset().At(start)
	}
	if !cutShort && len(missed) == 0 {
		return committed, nil
	}
	return committed, q.account(ctx, func(known *ledger) (lost bool) {
		lost, cutShort = cutShort, false
		for _, partition := range missed {
			lost = lost || starts[topic][partition].Offset > known.Rebuilt[partition]
		}
		if lost {
			known.Rebuilt = map[int32]int64{}
			ends.Each(func(end kadm.ListedOffset) { known.Rebuilt[end.Partition] = end.Offset })
		}
		return lost
	})
}
