package history

import (
	"context"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
)

// SeqAt returns the last seq whose ts is at or before ts, or zero, with its event if
// that has not expired. If it has, the seq may be another that has, or the last before those.
func (h Reader) SeqAt(ctx context.Context, ts int64) (uint64, *store.Event, error) {
	view := h.View
	if event := channel.LastAt(view.Tail, ts); event != nil {
		return h.unlessExpired(event)
	}
	from, err := h.waypointAt(ctx, ts)
	if from == 0 || err != nil {
		return 0, nil, err
	}
	after := from - 1
	if period := view.Marks.ExpiredIn(from); period != nil {
		if period.Expired.Ts > ts {
			return from, nil, nil
		}
		after = period.Expired.Seq
	}
	var seqs []uint64
	for seq, through := after+1, view.Marks.LiveThrough(after, min(after+store.WaypointEvery, view.Head.Seq)); seq <= through; seq++ {
		seqs = append(seqs, seq)
	}
	events, err := h.EventsAt(ctx, seqs)
	if event := channel.LastAt(events, ts); event != nil {
		return h.unlessExpired(event)
	}
	return after, nil, err
}

func (h Reader) unlessExpired(event *store.Event) (uint64, *store.Event, error) {
	if h.View.Marks.ExpiredIn(event.Seq) != nil {
		return event.Seq, nil, nil
	}
	return event.Seq, event, nil
}

// waypointAt returns a seq whose ts is at or before ts, fewer than
// [store.WaypointEvery] unexpired events before the last such, or zero if there is none.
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
	// Waypoints go with their events.
	for _, period := range h.View.Marks.GetPeriods() {
		if period.HasExpired() && period.Expired.Ts <= ts {
			seq = max(seq, period.Expired.Seq)
		}
	}
	return seq, err
}
