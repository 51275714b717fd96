package search

import (
	"context"
	"time"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/store"
)

const (
	// dropPatience is how long destruction waits for the engine. After that, or for as long
	// after a failure, the drop is only written down.
	dropPatience = 3 * time.Second
	// rememberedDrops bounds the channels whose last drop is known. Each step of destroying
	// a long stretch asks for the same one.
	rememberedDrops = 4096
)

// drop is a span that waits to leave the index.
type drop struct {
	index.Span
	done chan error // capacity 1
}

// Destroy implements [chat.Copies]. It returns nil once what is hidden has left the index, or
// is bound to, so a search outage holds up nothing. An erased message has been deleted
// first, and its tombstone comes as any change does.
func (ix *Indexer) Destroy(ctx context.Context, id store.ChannelID, doomed *store.Doomed) error {
	through := doomed.HiddenThrough
	if known, _ := ix.dropped.Get(id); through <= known {
		return nil
	}
	if !ix.tryDrop(ctx, index.Span{Workspace: id.Workspace, Channel: id.ID, Through: through}) {
		if err := ix.owe(ctx, id, debt{DropThrough: through}); err != nil {
			return err
		}
	}
	ix.dropped.Add(id, through)
	return nil
}

func (ix *Indexer) tryDrop(ctx context.Context, span index.Span) (dropped bool) {
	if failed := ix.dropFailed.Load(); failed != nil && time.Since(*failed) < dropPatience {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, dropPatience)
	defer cancel()
	d := drop{span, make(chan error, 1)}
	select {
	case ix.drops <- d:
	case <-ctx.Done():
	}
	select {
	case err := <-d.done:
		dropped = err == nil
	case <-ctx.Done():
	}
	if !dropped {
		ix.dropFailed.Store(new(time.Now()))
	}
	return dropped
}

// Drop gathers the drops that are waiting into one write, until ctx ends.
func (ix *Indexer) Drop(ctx context.Context) {
	for {
		var waiting []drop
		select {
		case first := <-ix.drops:
			waiting = gather([]drop{first}, ix.drops)
		case <-ctx.Done():
			return
		}
		var u update
		for _, d := range waiting {
			u.spans = append(u.spans, d.Span)
		}
		err := Writer{Engine: ix.Engine}.apply(ctx, u)
		for _, d := range waiting {
			d.done <- err
		}
	}
}

// Off is the [chat.Copies] of a core with no engine. An index from before search was turned
// off misses what is destroyed meanwhile, so it is built anew if search is turned on again.
type Off struct{ Registry store.Registry }

// Destroy implements [chat.Copies].
func (o Off) Destroy(ctx context.Context, _ store.ChannelID, _ *store.Doomed) error {
	b, err := readBuild(ctx, o.Registry)
	if err != nil || !b.Created {
		return err
	}
	return Rebuild(ctx, o.Registry)
}
