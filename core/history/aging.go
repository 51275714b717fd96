package history

import (
	"context"
	"fmt"

	"github.com/dunlin-im/dunlin/core/store"
)

// Aged is a channel in the index of a frontier.
type Aged struct {
	ID string
	// NextTS is that of its oldest event beyond the frontier.
	NextTS int64
}

// Place returns where the index goes on after the channel.
func (a Aged) Place() string { return store.Number(uint64(a.NextTS)) + a.ID + "\x00" }

// AgedChannels returns up to limit of the channels in a [store.Age.Index] whose NextTS is
// at or before cutoff, oldest first, from a place on. The store's index lags a little.
func AgedChannels(ctx context.Context, from store.History, index store.Partition, place string, cutoff int64, limit int) ([]Aged, error) {
	before := store.Number(uint64(cutoff) + 1)
	if place >= before {
		return nil, nil
	}
	entries, err := from.ScanRows(ctx, index, store.RowRange{From: place, Before: before, Limit: limit})
	if err != nil {
		return nil, fmt.Errorf("read the index of ages: %w", err)
	}
	aged := make([]Aged, len(entries))
	for i, entry := range entries {
		aged[i] = Aged{ID: string(entry.Name[len(before):]), NextTS: int64(store.NumberIn(entry.Name))}
	}
	return aged, nil
}

// EachRow visits all of a partition's rows, in order.
func EachRow(ctx context.Context, from store.History, partition store.Partition, visit func(*store.Entry) error) error {
	for r := (store.RowRange{Limit: scanPage}); ; {
		entries, err := from.ScanRows(ctx, partition, r)
		for i := 0; i < len(entries) && err == nil; i++ {
			r.From, err = string(entries[i].Name)+"\x00", visit(entries[i])
		}
		if err != nil || len(entries) < scanPage {
			return err
		}
	}
}
