package history

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// relocations is how often one read follows a segment whose file has been replaced.
	relocations = 4
	segmentPage = 16
)

// Segments returns up to limit of the channel's segments that end at or after a seq.
func (h Reader) Segments(ctx context.Context, from uint64, limit int) ([]*store.Segment, error) {
	return decodeAll[store.Segment](h.Scan(ctx, h.View.ID.Segments(), store.RowRange{From: store.Number(from), Limit: limit}))
}

func decodeAll[T any, P interface {
	*T
	store.Record
}](entries []*store.Entry, err error) ([]P, error) {
	records := make([]P, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		records[i], err = store.Decode[T, P](entries[i].Value)
	}
	if err != nil {
		return nil, err
	}
	return records, nil
}

// lastSegment returns the latest that the store has, which may be later than the view, or nil.
func (h Reader) lastSegment(ctx context.Context) (*store.Segment, error) {
	last, err := decodeAll[store.Segment](h.Store.ScanRows(ctx, h.View.ID.Segments(), store.RowRange{Limit: 1, Descending: true}))
	if len(last) == 0 {
		return nil, err
	}
	return last[0], nil
}

// SegmentOf returns the segment that holds a cold seq.
func (h Reader) SegmentOf(ctx context.Context, seq uint64) (*store.Segment, error) {
	found, err := h.Segments(ctx, seq, 1)
	if err == nil && (len(found) == 0 || !found[0].Holds(seq)) {
		if h.View.Rows != nil {
			return h.inStore().SegmentOf(ctx, seq)
		}
		err = fmt.Errorf("no segment of channel %s holds seq %d", h.View.ID.ID, seq)
	}
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// inStore returns a reader of rows as the store has them. That is for when the view's
// own have proved to be out of date, which they can be only once the store has passed them.
func (h Reader) inStore() Reader {
	h.View = new(*h.View)
	h.View.Rows = nil
	return h
}

// inSegment calls read with the segment that holds seq, and again if that fails because
// the segment has moved to another file.
func (h Reader) inSegment(ctx context.Context, seq uint64, read func(*store.Segment) error) error {
	if h.View.ColdFailure != nil {
		return h.View.ColdFailure
	}
	segment, err := h.SegmentOf(ctx, seq)
	for tries := 0; err == nil; tries++ {
		if err = read(segment); !protocol.HasCode(err, protocol.CodeColdDamaged) || tries == relocations {
			return err
		}
		now, lookErr := h.inStore().SegmentOf(ctx, seq)
		if lookErr != nil || now.File.GetKey() == segment.File.GetKey() {
			return errors.Join(err, lookErr)
		}
		segment, err = now, nil
	}
	return err
}

func lacking(s *store.Segment, seq uint64) error {
	return protocol.Errorf(protocol.CodeColdDamaged, "the object %s lacks events from seq %d, which it should hold", s.File.GetKey(), seq)
}

// coldEventsAt returns the last of seqs that lie in one segment.
func (h Reader) coldEventsAt(ctx context.Context, seqs []uint64, _ *uint64) (found []*store.Event, err error) {
	err = h.inSegment(ctx, seqs[len(seqs)-1], func(s *store.Segment) (err error) {
		first, _ := slices.BinarySearch(seqs, s.After+1)
		if found, err = h.Store.ColdEventsAt(ctx, h.View.ID, s.File, seqs[first:]); err == nil && len(found) != len(seqs)-first {
			err = lacking(s, seqs[first])
		}
		s.Apply(found)
		return err
	})
	return found, err
}

// coldSeqAt is SeqAt for a ts no later than the last cold event's, given a seq that is
// not past the answer.
func (h Reader) coldSeqAt(ctx context.Context, ts int64, floor uint64) (uint64, *store.Event, error) {
	bucket, err := h.Store.BucketAt(ctx, h.View.ID, ts)
	if bucket == nil {
		return 0, nil, err
	}
	floor = max(floor, bucket.FirstSeq-1)
	segment, err := h.segmentBy(ctx, floor+1, ts)
	if segment == nil {
		return floor, nil, err
	}
	if floor = max(floor, segment.After); ts < segment.FirstTs {
		return floor, nil, nil
	}
	var event *store.Event
	err = h.inSegment(ctx, floor+1, func(s *store.Segment) (err error) {
		if event, err = h.Store.ColdEventBy(ctx, h.View.ID, s.File, ts); event != nil {
			event = s.Apply([]*store.Event{event})[0]
		}
		return err
	})
	if err != nil || event.GetSeq() <= floor {
		return floor, nil, err
	}
	return h.unlessExpired(event)
}

// segmentBy returns the first segment that reaches both seq and ts, or nil.
func (h Reader) segmentBy(ctx context.Context, seq uint64, ts int64) (*store.Segment, error) {
	for {
		page, err := h.Segments(ctx, seq, segmentPage)
		if i := slices.IndexFunc(page, func(s *store.Segment) bool { return s.LastTs >= ts }); i >= 0 {
			return page[i], nil
		}
		if len(page) < segmentPage {
			return nil, err
		}
		seq = page[segmentPage-1].Through + 1
	}
}

// PieceOf returns the segment that holds seq, or nil if it is hot, and the last seq that
// lies in the same place.
func (h Reader) PieceOf(ctx context.Context, seq uint64) (segment *store.Segment, through uint64, err error) {
	if seq > h.View.Marks.ColdThrough() {
		return nil, math.MaxUint64, nil
	}
	segment, err = h.SegmentOf(ctx, seq)
	return segment, segment.GetThrough(), err
}
