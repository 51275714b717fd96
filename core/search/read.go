package search

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// A batch ends at batchEvents, or once it holds batchBytes.
	batchEvents = 2000
	batchBytes  = 4 << 20
	// parallelReads bounds the channels being read at once. In a cluster each is a round trip.
	parallelReads = 16
)

// batch is the first events of some stretches.
type batch struct {
	changes   []Change
	stretches []*shard.Stretch
	// reached is how far each stretch was read.
	reached []uint64
}

// advance takes the batch's events off its stretches, once they are safe.
func (b *batch) advance() {
	for i, s := range b.stretches {
		s.After = b.reached[i]
	}
}

func finished(s *shard.Stretch) bool { return s.After >= s.Through }

// readBatch returns what it could read even with an error, so that one channel's
// trouble holds up no other.
func readBatch(ctx context.Context, from *chat.Service, stretches []*shard.Stretch) (*batch, error) {
	var limits []int
	for room := uint64(batchEvents); room > 0 && len(limits) < len(stretches); {
		s := stretches[len(limits)]
		limit := min(s.Through-s.After, room)
		limits, room = append(limits, int(limit)), room-limit
	}
	b := &batch{stretches: stretches[:len(limits)], reached: make([]uint64, len(limits))}
	read := make([][]Change, len(limits))
	var bytes atomic.Int64
	var reading errgroup.Group
	reading.SetLimit(parallelReads)
	for i, s := range b.stretches {
		b.reached[i] = s.After
		reading.Go(func() error {
			if finished(s) || i > 0 && bytes.Load() >= batchBytes {
				return nil
			}
			changes, reached, err := readChanges(ctx, from, *s, limits[i])
			if err == nil {
				read[i], b.reached[i] = changes, reached
				for c := range changes {
					bytes.Add(int64(weigh(&changes[c].Event.Message)))
				}
			}
			return err
		})
	}
	err := reading.Wait()
	b.changes = slices.Concat(read...)
	return b, err
}

// weigh returns about how many bytes a message holds.
func weigh(m *protocol.Message) int {
	bytes := len(m.Text) + len(m.Metadata)
	for _, block := range m.Blocks {
		bytes += len(block)
	}
	return bytes
}

func readChanges(ctx context.Context, from *chat.Service, s shard.Stretch, limit int) (changes []Change, reached uint64, err error) {
	view, events, err := from.Replay(ctx, s, limit)
	if err != nil || len(events) == 0 || view.Info.Temporary {
		return nil, s.Through, err
	}
	var editedSeqs []uint64
	for i := range events {
		if events[i].Type == protocol.TypeMessageEdited {
			editedSeqs = append(editedSeqs, events[i].MessageSeq)
		}
	}
	var edited []protocol.Message
	if len(editedSeqs) > 0 {
		if edited, err = from.MessagesAt(ctx, channel.System(s.Channel.Workspace), view, editedSeqs); err != nil {
			return nil, 0, err
		}
	}
	changes = make([]Change, len(events))
	for i := range events {
		changes[i] = Change{Workspace: s.Channel.Workspace, Kind: channel.KindOf(view.Info), Event: events[i]}
		if events[i].Type == protocol.TypeMessageEdited {
			changes[i].Edited = messageAt(edited, events[i].MessageSeq)
		}
	}
	return changes, events[len(events)-1].Seq, nil
}

// messageAt returns the message with a seq, among some in order, or nil.
func messageAt(messages []protocol.Message, seq uint64) *protocol.Message {
	i, found := slices.BinarySearchFunc(messages, seq, func(m protocol.Message, seq uint64) int { return cmp.Compare(m.Seq, seq) })
	if !found {
		return nil
	}
	return &messages[i]
}
