package search

import (
	"cmp"
	"context"

	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// backfillChannels is how many channels one batch of a rebuild may reach.
const backfillChannels = 250

// backfill indexes the next batch of a shard's history, and saves its progress.
func (ix *Indexer) backfill(ctx context.Context, feed *shard.Feed, p progress) error {
	ids, err := feed.Channels(ctx, store.ChannelNamed([]byte(p.After)), backfillChannels)
	if err != nil {
		return err
	}
	views, err := briefViews(ctx, ix.Chat, ids)
	if err != nil {
		return err
	}
	stretches := make([]*shard.Stretch, len(views))
	for i, view := range views {
		if stretches[i] = (&shard.Stretch{Channel: view.ID, Through: view.Head.GetSeq()}); view.ID.Name() == p.Next {
			stretches[i].After = min(p.Seq, view.Head.GetSeq())
		}
	}
	b, err := readBatch(ctx, ix.Chat, stretches, awaitRoom(ctx, ix.Load))
	if err != nil {
		return err
	}
	if err := updateOf(b.changes).apply(ctx, ix.Engine, p.Generation); err != nil {
		return err
	}
	late, err := hiddenAmong(ctx, ix.Chat, b.changes)
	if err == nil {
		err = cmp.Or(update{spans: late}.apply(ctx, ix.Engine, p.Generation), ix.oweReads(ctx, b.unread, false))
	}
	if err != nil {
		return err
	}
	b.advance()
	p.note(stretches, b.changes)
	return saveProgress(ctx, ix.Registry, feed.Shard(), p)
}

// note moves p through the first stretch that is not finished. Any later one is read again.
func (p *progress) note(stretches []*shard.Stretch, changes []Change) {
	kept := map[store.ChannelID]bool{}
	p.Done = len(stretches) < backfillChannels
	for _, s := range stretches {
		if kept[s.Channel] = true; !finished(s) {
			p.Next, p.Seq, p.Done = s.Channel.Name(), s.After, false
			break
		}
		p.After, p.Channels = s.Channel.Name(), p.Channels+1
	}
	for i := range changes {
		if c := &changes[i]; c.Event.Type == protocol.TypeMessage && !c.Event.Deleted && kept[store.ChannelID{Workspace: c.Workspace, ID: c.Event.ChannelID}] {
			p.Messages++
		}
	}
}
