// Package search keeps an index of history, and answers from it.
//
// Invariant: the index only suggests. Every hit is read again as its reader may see it
// now, and matched again, so an index that lags shows nothing that history would not.
package search

import (
	"context"
	"errors"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/search/query"
	"github.com/dunlin-im/dunlin/protocol"
)

// Change is one event of a channel, with all that indexing it needs. No change is of a
// temporary channel.
type Change struct {
	Workspace string        `json:"workspace"`
	Kind      protocol.Kind `json:"channel_kind"`
	// Event is as it stood when it was read from history, for a reader who sees all.
	Event protocol.Event `json:"event"`
	// Edited is, in message_edited, the whole message at that moment or later. It is nil
	// if the message is gone, or is in a cold file that cannot be read for now.
	Edited *protocol.Message `json:"edited_message,omitzero"`
}

// Sink takes the changes of the channels that a core owns. It is a [Writer], or a queue
// whose consumer calls one.
type Sink interface {
	// Publish returns nil once the changes are durable. A channel's changes come in
	// order, but after an error or a change of owner they come again from some earlier
	// point. It may be called from several goroutines, and must not keep changes.
	Publish(ctx context.Context, changes []Change) error
}

// Writer is the [Sink] that applies changes to an engine, in every generation.
type Writer struct {
	Engine index.Engine
	// Chat, if set, is asked after a write whether any of it came too late.
	Chat *chat.Service
}

// Publish implements [Sink].
func (w Writer) Publish(ctx context.Context, changes []Change) error {
	if err := w.apply(ctx, updateOf(changes)); err != nil || w.Chat == nil {
		return err
	}
	late, err := hiddenAmong(ctx, w.Chat, changes)
	if err != nil {
		return err
	}
	return w.apply(ctx, update{spans: late})
}

func (w Writer) apply(ctx context.Context, u update) error {
	if len(u.docs)+len(u.spans) == 0 {
		return nil
	}
	// The changes are in history by now, so a generation created after this call gets
	// them from there. For the same reason it does no harm if there is none.
	return everyGeneration(ctx, w.Engine, func(g index.Generation) error { return u.apply(ctx, w.Engine, g) })
}

func everyGeneration(ctx context.Context, engine index.Engine, do func(index.Generation) error) error {
	generations, err := engine.Generations(ctx)
	for i := 0; err == nil && i < len(generations.All); i++ {
		err = unlessGone(do(generations.All[i]))
	}
	return err
}

func unlessGone(err error) error {
	if errors.Is(err, index.ErrNoGeneration) {
		return nil
	}
	return err
}

// update is what some changes do to an index.
type update struct {
	docs  []index.Document
	spans []index.Span
}

func updateOf(changes []Change) update {
	u := update{docs: make([]index.Document, 0, len(changes))}
	for i := range changes {
		c := &changes[i]
		switch e := &c.Event; {
		case e.Type == protocol.TypeMessage:
			u.docs = append(u.docs, documentOf(c.Workspace, c.Kind, &e.Message, e.Seq))
		case e.Type == protocol.TypeMessageEdited && c.Edited != nil:
			u.docs = append(u.docs, documentOf(c.Workspace, c.Kind, c.Edited, e.Seq))
		case e.Type == protocol.TypeMessageDeleted:
			key := index.Key{Workspace: c.Workspace, Channel: e.ChannelID, Seq: e.MessageSeq, TS: e.MessageTS}
			u.docs = append(u.docs, index.Document{Key: key, Version: e.Seq, Deleted: true})
		// Messages before an expired stretch may live on. Those within it go by their Expires.
		case e.Type == protocol.TypeChannelDeleted, e.Type == protocol.TypeTruncated && e.Reason == protocol.TruncatedExpired && e.FromSeq <= 1:
			u.spans = append(u.spans, index.Span{Workspace: c.Workspace, Channel: e.ChannelID, Through: e.Seq})
		}
	}
	return u
}

func (u update) apply(ctx context.Context, engine index.Engine, g index.Generation) error {
	if len(u.docs) > 0 {
		if err := engine.Write(ctx, g, u.docs); err != nil {
			return err
		}
	}
	if len(u.spans) > 0 {
		return engine.Drop(ctx, g, u.spans)
	}
	return nil
}

func documentOf(workspace string, kind protocol.Kind, m *protocol.Message, version uint64) index.Document {
	d := index.Document{Key: index.Key{Workspace: workspace, Channel: m.ChannelID, Seq: m.Seq, TS: m.TS}, Version: version, Deleted: m.Deleted}
	if m.Deleted {
		return d
	}
	described := query.Message{User: m.UserID, Text: m.Text, Kind: kind, Reply: m.ThreadTS != 0}
	for _, file := range m.Files {
		described.FileNames = append(described.FileNames, file.Name)
	}
	d.Expires = m.ExpiresTS
	d.Terms, d.Tags = described.Describe()
	return d
}
