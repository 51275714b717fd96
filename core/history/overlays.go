package history

import (
	"context"
	"maps"
	"slices"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// overlayStep bounds the overlays that are read at once, whose sizes are not known.
const overlayStep = 256

// Overlays returns those of these messages that have one, by seq.
func (h Reader) Overlays(ctx context.Context, seqs []uint64) (map[uint64]*store.Overlay, error) {
	overlays, err := h.overlays(ctx, seqs)
	if err != nil || h.Recheck == nil || h.View.Head.OverlaidThrough == 0 {
		return overlays, err
	}
	// A message whose overlay has been destroyed would look as it was first sent.
	now, err := h.Recheck(ctx)
	if slices.ContainsFunc(seqs, func(seq uint64) bool { return now.ExpiredIn(seq) != nil && h.View.Marks.ExpiredIn(seq) == nil }) {
		err = errDestroyedMeanwhile
	}
	return overlays, err
}

var errDestroyedMeanwhile error = protocol.Errorf(protocol.CodeUnavailable, "some of these messages expired or were erased while they were being read")

func (h Reader) overlays(ctx context.Context, seqs []uint64) (map[uint64]*store.Overlay, error) {
	var keys []store.RowKey
	for _, seq := range seqs {
		if seq != 0 && seq <= h.View.Head.OverlaidThrough {
			keys = append(keys, h.View.ID.Overlay(seq))
		}
	}
	if keys == nil {
		return nil, nil
	}
	overlays, err := bySeq[store.Overlay](h.Rows(ctx, keys...))
	keys = nil
	for seq, overlay := range overlays {
		if overlay.Edited {
			keys = append(keys, h.View.ID.Edit(seq))
		}
	}
	if err != nil || keys == nil {
		return overlays, err
	}
	edits, err := bySeq[store.Event](h.Rows(ctx, keys...))
	for seq, overlay := range overlays {
		if overlay.Edit = edits[seq]; err == nil && overlay.Edited && overlay.Edit == nil && h.View.Marks.ExpiredIn(seq) == nil {
			err = errDestroyedMeanwhile
		}
	}
	return overlays, err
}

// bySeq decodes rows that are named by a seq.
func bySeq[T any, P interface {
	*T
	store.Record
}](values map[store.RowKey][]byte, err error) (map[uint64]P, error) {
	records := make(map[uint64]P, len(values))
	for key, value := range values {
		if err == nil {
			records[store.NumberIn([]byte(key.Name))], err = store.Decode[T, P](value)
		}
	}
	if err != nil {
		return nil, err
	}
	return records, nil
}

// WithOverlays visits events, each with the overlay of its [channel.Subject] or nil,
// until they come to maxBytes. It returns how many it visited, and the bytes left.
func (h Reader) WithOverlays(ctx context.Context, events []*store.Event, maxBytes int, visit func(*store.Event, *store.Overlay)) (visited, bytesLeft int, err error) {
	for step := range slices.Chunk(events, overlayStep) {
		subjects := make([]uint64, len(step))
		for i, event := range step {
			subjects[i] = channel.Subject(event)
		}
		overlays, err := h.Overlays(ctx, subjects)
		if err != nil {
			return 0, 0, err
		}
		for i, event := range step {
			visit(event, overlays[subjects[i]])
			if visited, maxBytes = visited+1, maxBytes-event.Weight()-overlays[subjects[i]].SizeVT(); maxBytes <= 0 {
				return visited, maxBytes, nil
			}
		}
	}
	return visited, maxBytes, nil
}

// Present returns those of some messages that are listed, as they now stand for user.
// It stops at a page's size, and says how many of posts it got through.
func (h Reader) Present(ctx context.Context, user string, posts []*store.Event) (messages []protocol.Message, covered int, err error) {
	messages = make([]protocol.Message, 0, len(posts))
	unlisted := make(map[store.RowKey]*protocol.Reaction)
	covered, _, err = h.WithOverlays(ctx, posts, protocol.MaxPageBytes, func(post *store.Event, overlay *store.Overlay) {
		if !channel.Listed(overlay) {
			return
		}
		message := channel.PublicMessage(h.View.ID.ID, post, overlay)
		for i, reaction := range overlay.GetReactions() {
			if channel.HasUnlisted(reaction) && !slices.Contains(reaction.UserIds, user) {
				unlisted[h.View.ID.Reactors(post.Seq).Row(store.Reactor(reaction.Emoji, user))] = &message.Reactions[i]
			}
		}
		messages = append(messages, message)
	})
	if err != nil || len(unlisted) == 0 {
		return messages, covered, err
	}
	own, err := h.Rows(ctx, slices.Collect(maps.Keys(unlisted))...)
	for key := range own {
		unlisted[key].UserIDs = append(unlisted[key].UserIDs, user)
	}
	return messages, covered, err
}
