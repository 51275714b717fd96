package history

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
)

// parallelLookups bounds the reads that one lookup has in flight.
const parallelLookups = 16

// LookUp finds what the rules wanted, and the overlays of the messages among it, which
// they would want next.
func (h Reader) LookUp(ctx context.Context, wanted channel.Wanted) (*channel.Facts, error) {
	times := slices.Compact(slices.Sorted(slices.Values(wanted.Times)))
	seqs, atTimes := make([]uint64, len(times)), make([]*store.Event, len(times))
	var events []*store.Event
	reading, readingCtx := errgroup.WithContext(ctx)
	reading.SetLimit(parallelLookups)
	reading.Go(func() (err error) {
		events, err = h.EventsAt(readingCtx, slices.Compact(slices.Sorted(slices.Values(wanted.Seqs))))
		return err
	})
	for i, ts := range times {
		reading.Go(func() (err error) {
			seqs[i], atTimes[i], err = h.SeqAt(readingCtx, ts)
			return err
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	facts := new(channel.Facts)
	for i, ts := range times {
		if facts.SetSeq(ts, seqs[i]); atTimes[i] != nil {
			facts.SetEvent(atTimes[i])
			if atTimes[i].IsPost() && seqs[i] <= h.View.Head.OverlaidThrough {
				wanted.Rows = append(wanted.Rows, h.View.ID.Overlay(seqs[i]))
			}
		}
	}
	for _, event := range events {
		facts.SetEvent(event)
	}
	values, err := h.Rows(ctx, wanted.Rows...)
	for _, key := range wanted.Rows {
		facts.SetRow(key, values[key])
	}
	return facts, err
}
