package history

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
)

// SeqAt returns the last seq whose ts is at or before ts, or zero, with its event if that
// has this very ts and has not expired. If it has expired, the seq may be another that has,
// or the last before those.
func (h Reader) SeqAt(ctx context.Context, ts int64) (uint64, *store.Event, error) {
	view := h.View
	if event := channel.LastAt(view.Tail, ts); event != nil {
		return h.unlessExpired(event)
	}
	var floor uint64
	for _, period := range view.Marks.GetPeriods() {
		if !period.HasExpired() || ts <= period.Start.GetTs() {
			continue
		}
		if ts < period.Expired.Ts {
			return period.Start.GetSeq(), nil, nil
		}
		floor = period.Expired.Seq
	}
	for cold := view.Frontier(store.AgeCold).Last; ; {
		if ts <= cold.Ts && floor < cold.Seq {
			return h.coldSeqAt(ctx, ts, floor)
		}
		seq, event, whole, err := h.hotSeqAt(ctx, ts, max(floor, cold.Seq))
		if whole || err != nil {
			return seq, event, err
		}
		moved, err := h.lastSegment(ctx)
		if moved.GetThrough() <= cold.Seq {
			return 0, nil, cmp.Or(err, fmt.Errorf("a waypoint of channel %s is missing after seq %d", view.ID.ID, seq))
		}
		cold = &store.Point{Seq: moved.Through, Ts: moved.LastTs}
	}
}

// hotSeqAt is SeqAt, given a seq that is not past the answer and after which all is hot.
// Its answer is not whole if waypoints have gone, as they do with events that move.
func (h Reader) hotSeqAt(ctx context.Context, ts int64, floor uint64) (_ uint64, _ *store.Event, whole bool, _ error) {
	from, err := h.waypointAt(ctx, ts)
	if from == 0 || err != nil {
		return 0, nil, true, err
	}
	after := max(from-1, floor)
	most := after + store.WaypointEvery + 1
	var seqs []uint64
	for seq, through := after+1, h.View.Marks.LiveThrough(after, min(most, h.View.Head.Seq)); seq <= through; seq++ {
		seqs = append(seqs, seq)
	}
	events, err := h.EventsAt(ctx, seqs)
	event := channel.LastAt(events, ts)
	if event == nil {
		return after, nil, true, err
	}
	return event.Seq, event, event.Seq < most, nil
}

func (h Reader) unlessExpired(event *store.Event) (uint64, *store.Event, error) {
	if h.View.Marks.ExpiredIn(event.Seq) != nil {
		return event.Seq, nil, nil
	}
	return event.Seq, event, nil
}

// waypointAt returns the last waypoint or start of a bucket whose ts is at or before ts,
// or zero if there is none.
func (h Reader) waypointAt(ctx context.Context, ts int64) (uint64, error) {
	head := h.View.Head
	if ts >= head.Ts {
		return head.Seq, nil
	}
	seq := head.Bucket
	if ts < head.BucketTs {
		bucket, err := h.Store.BucketAt(ctx, h.View.ID, ts)
		if bucket == nil {
			return 0, err
		}
		seq = bucket.FirstSeq
	}
	found, err := h.Store.ScanRows(ctx, h.View.ID.Waypoints(seq), store.RowRange{Before: store.Number(uint64(ts) + 1), Limit: 1, Descending: true})
	if len(found) > 0 {
		seq = store.NumberIn(found[0].Value)
	}
	return seq, err
}
