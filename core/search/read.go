package search

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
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
	// unread lies within that, and needs cold files that could not be read. It must be
	// owed before the batch advances.
	unread []shard.Stretch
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
func readBatch(ctx context.Context, from *chat.Service, stretches []*shard.Stretch, events int) (*batch, error) {
	var limits []int
	for room := uint64(events); room > 0 && len(limits) < len(stretches); {
		s := stretches[len(limits)]
		limit := min(s.Through-s.After, room)
		limits, room = append(limits, int(limit)), room-limit
	}
	b := &batch{stretches: stretches[:len(limits)], reached: make([]uint64, len(limits))}
	read := make([]part, len(limits))
	var bytes atomic.Int64
	var reading errgroup.Group
	reading.SetLimit(parallelReads)
	for i, s := range b.stretches {
		b.reached[i] = s.After
		reading.Go(func() error {
			if finished(s) || i > 0 && bytes.Load() >= batchBytes {
				return nil
			}
			p, err := readChanges(ctx, from, *s, limits[i])
			if err == nil {
				read[i], b.reached[i] = p, p.reached
				for c := range p.changes {
					bytes.Add(int64(weigh(&p.changes[c].Event.Message)))
				}
			}
			return err
		})
	}
	err := reading.Wait()
	for i, p := range read {
		if b.changes = append(b.changes, p.changes...); p.coldFailure != nil {
			b.unread = append(b.unread, shard.Stretch{Channel: b.stretches[i].Channel, After: b.stretches[i].After, Through: p.reached})
		}
	}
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

// part is the start of one stretch.
type part struct {
	changes []Change
	reached uint64
	// coldFailure, if set, kept some of it from being read.
	coldFailure error
}

func readChanges(ctx context.Context, from *chat.Service, s shard.Stretch, limit int) (part, error) {
	view, events, err := from.Replay(ctx, s, limit)
	if view != nil && protocol.ColdFailure(err) != nil {
		// Events may have moved since the view, which then does not say how many.
		if cold := view.Marks.ColdThrough(); cold > s.After {
			return part{reached: min(cold, s.Through), coldFailure: err}, nil
		}
	}
	if err != nil || len(events) == 0 || view.Info.Temporary {
		return part{reached: s.Through}, err
	}
	var editedSeqs []uint64
	for i := range events {
		if events[i].Type == protocol.TypeMessageEdited {
			editedSeqs = append(editedSeqs, events[i].MessageSeq)
		}
	}
	edited, coldFailure, err := readEdited(ctx, from, view, editedSeqs)
	if err = cmp.Or(err, restoreDeletions(ctx, from.History(view), events)); err != nil {
		return part{}, err
	}
	p := part{changes: make([]Change, len(events)), reached: events[len(events)-1].Seq, coldFailure: coldFailure}
	for i := range events {
		p.changes[i] = Change{Workspace: s.Channel.Workspace, Kind: channel.KindOf(view.Info), Event: events[i]}
		if events[i].Type == protocol.TypeMessageEdited {
			p.changes[i].Edited = messageAt(edited, events[i].MessageSeq)
		}
	}
	return p, nil
}

// readEdited returns the hot messages among seqs even if the cold ones cannot be read.
func readEdited(ctx context.Context, from *chat.Service, view *channel.View, seqs []uint64) (messages []protocol.Message, coldFailure, err error) {
	if len(seqs) == 0 {
		return nil, nil, nil
	}
	system := channel.System(view.ID.Workspace)
	if messages, err = from.MessagesAt(ctx, system, view, seqs); protocol.ColdFailure(err) != nil {
		coldFailure = err
		messages, err = from.MessagesAt(ctx, system, view, slices.DeleteFunc(seqs, func(seq uint64) bool { return seq <= view.Marks.ColdThrough() }))
	}
	return messages, coldFailure, err
}

// restoreDeletions replaces the stub of each deletion that was erased with its author. The
// index may still have the message, if it lagged.
func restoreDeletions(ctx context.Context, h history.Reader, events []protocol.Event) error {
	var seqs []uint64
	for i := range events {
		if events[i].Type == protocol.TypeStub && h.View.Marks.GetScrubbed() {
			seqs = append(seqs, events[i].Seq)
		}
	}
	if seqs == nil {
		return nil
	}
	stored, err := h.EventsAt(ctx, seqs)
	for _, event := range stored {
		if event.Type == store.EventType_MESSAGE_DELETED {
			i, _ := slices.BinarySearchFunc(events, event.Seq, func(e protocol.Event, seq uint64) int { return cmp.Compare(e.Seq, seq) })
			events[i] = channel.PublicEvent(h.View.ID.ID, event)
		}
	}
	return err
}

// messageAt returns the message with a seq, among some in order, or nil.
func messageAt(messages []protocol.Message, seq uint64) *protocol.Message {
	i, found := slices.BinarySearchFunc(messages, seq, func(m protocol.Message, seq uint64) int { return cmp.Compare(m.Seq, seq) })
	if !found {
		return nil
	}
	return &messages[i]
}
