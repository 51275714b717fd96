package history

import (
	"context"

	"github.com/dunlin-im/dunlin/core/store"
)

// EachOverlay visits in order the overlays, without their edits, of the messages from first through last.
func (h Reader) EachOverlay(ctx context.Context, first, last uint64, visit func(seq uint64, overlay *store.Overlay)) (err error) {
	const partition = 1<<store.OverlayBits - 1
	for last = min(last, h.View.Head.OverlaidThrough); first <= last && err == nil; first = (first | partition) + 1 {
		err = h.eachNumbered(ctx, h.View.ID.Overlay(first).Partition, first, last, func(entries []*store.Entry) error {
			overlays, err := decodeAll[store.Overlay](entries, nil)
			for i, overlay := range overlays {
				visit(store.NumberIn(entries[i].Name), overlay)
			}
			return err
		})
	}
	return err
}
