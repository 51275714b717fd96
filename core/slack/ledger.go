package slack

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/store"
)

// pagesPerRead is how many of a channel's import pages are read at once.
const pagesPerRead = 64

// ledger is all that has ever been imported into one channel, whatever became of it since.
type ledger struct {
	pages uint64
	// earlier and added have the own ts of each message, ascending: those that were found
	// when the ledger was read, and those since.
	earlier, added []int64
	moved          map[int64]int64
	marks          map[uint64]struct{}
}

func newLedger() *ledger { return &ledger{moved: map[int64]int64{}, marks: map[uint64]struct{}{}} }

// markOf stands for something that has no ts of its own. Its result is stored.
func markOf(what string, ts int64, parts ...string) uint64 {
	plain := binary.BigEndian.AppendUint64(append(make([]byte, 0, 96), what...), uint64(ts))
	for _, part := range parts {
		plain = append(append(plain, part...), 0)
	}
	return xxhash.Sum64(plain)
}

// claim reports whether a mark is new, which it then no longer is.
func (l *ledger) claim(mark uint64) bool {
	_, known := l.marks[mark]
	l.marks[mark] = struct{}{}
	return !known
}

// stored returns the ts that a message has here, or zero if it has never been imported.
func (l *ledger) stored(own int64) int64 {
	for _, times := range [...][]int64{l.earlier, l.added} {
		if _, found := slices.BinarySearch(times, own); found {
			if ts, moved := l.moved[own]; moved {
				return ts
			}
			return own
		}
	}
	return 0
}

// latest returns the own ts of the newest message that was found, or zero.
func (l *ledger) latest() int64 {
	if len(l.earlier) == 0 {
		return 0
	}
	return l.earlier[len(l.earlier)-1]
}

// read adds to times the pages that are not yet known, up to a number, and visits each.
func (l *ledger) read(ctx context.Context, from history.Reader, pages uint64, times *[]int64, visit func(*store.ImportPage)) error {
	sorted := true
	for l.pages < pages {
		keys := make([]store.RowKey, min(pages-l.pages, pagesPerRead))
		for i := range keys {
			keys[i] = from.View.ID.ImportPage(l.pages + uint64(i))
		}
		values, err := from.Rows(ctx, keys...)
		if err != nil {
			return err
		}
		for _, key := range keys {
			page, err := store.Decode[store.ImportPage](values[key])
			if err != nil || values[key] == nil {
				return fmt.Errorf("page %d of the imports of channel %s is missing or damaged", l.pages, from.View.ID.ID)
			}
			var ts int64
			for _, step := range page.Steps {
				ts += step
				sorted = sorted && (len(*times) == 0 || ts > (*times)[len(*times)-1])
				*times = append(*times, ts)
			}
			for _, mark := range page.Marks {
				l.claim(mark)
			}
			maps.Copy(l.moved, page.Moved)
			l.pages++
			visit(page)
		}
	}
	if !sorted {
		slices.Sort(*times)
	}
	return nil
}
