package shard

import (
	"context"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
)

// FeedLifetime is the least time for which a shard's feed is kept.
const FeedLifetime = 7 * 24 * time.Hour

// hoursDroppedAtOnce bounds what one projection drops of the feed.
const hoursDroppedAtOnce = 200

// hourOf counts from one, since hour zero holds where the feed begins.
func hourOf(micros int64) uint64 { return uint64(micros/time.Hour.Microseconds()) + 1 }

func pageRow(shard int, micros int64) store.RowKey {
	return store.FeedPages(shard, hourOf(micros)).Numbered(uint64(micros))
}

// pageOf returns the page of some commits, whose time is that of the last.
func pageOf(commits []committed) *store.FeedPage {
	page, byID := new(store.FeedPage), make(map[store.ChannelID]*store.FeedChannel)
	end := commits[len(commits)-1].commit.Time
	for _, c := range commits {
		for _, change := range c.commit.Changes {
			if len(change.Events) == 0 {
				continue
			}
			id := store.ChannelID{Workspace: change.Workspace, ID: change.ChannelId}
			entry := byID[id]
			if entry == nil {
				entry = &store.FeedChannel{Workspace: id.Workspace, Id: id.ID, After: change.Events[0].Seq - 1}
				byID[id], page.Channels = entry, append(page.Channels, entry)
			}
			entry.Ages, entry.Counts = append(entry.Ages, end-c.commit.Time), append(entry.Counts, uint32(len(change.Events)))
		}
	}
	return page
}

// stretchesOf returns what a page of this time holds after a position.
func stretchesOf(page *store.FeedPage, end, after Position) (stretches []Stretch) {
	for _, entry := range page.Channels {
		s := Stretch{Channel: store.ChannelID{Workspace: entry.Workspace, ID: entry.Id}, After: entry.After, Through: entry.After}
		for i, age := range entry.Ages {
			if s.Through += uint64(entry.Counts[i]); end-Position(age) <= after {
				s.After = s.Through
			}
		}
		if s.Through > s.After {
			stretches = append(stretches, s)
		}
	}
	return stretches
}

// openHour has p add an hour to the index of the feed, and drop those that are too old.
func openHour(ctx context.Context, from store.History, shard int, hour uint64, p *store.Projection) error {
	hours, kept := store.FeedHours(shard), uint64(FeedLifetime/time.Hour)
	p.Put(hours.Numbered(hour).Holding(store.Present()))
	start, err := feedStart(ctx, from, shard)
	if err != nil || hour <= kept {
		return err
	}
	old, err := from.ScanRows(ctx, hours, store.RowRange{From: store.Number(hourOf(int64(start))), Before: store.Number(hour - kept), Limit: hoursDroppedAtOnce})
	for _, entry := range old {
		pages := store.FeedPages(shard, store.NumberIn(entry.Name))
		last, err := from.ScanRows(ctx, pages, store.RowRange{Limit: 1, Descending: true})
		if err != nil {
			return err
		}
		if p.Put(pages.Dropped(), hours.Row(string(entry.Name)).Erased()); len(last) > 0 {
			p.Put(hours.Numbered(0).Holding(last[0].Name))
		}
	}
	return err
}

// feedStart returns the position after which the feed is whole.
func feedStart(ctx context.Context, from store.History, shard int) (Position, error) {
	found, err := from.Rows(ctx, store.FeedHours(shard), []string{store.Number(0)})
	if len(found) == 0 {
		return 0, err
	}
	return Position(store.NumberIn(found[0].Value)), nil
}

// pageAfter returns the first stored page after a position, with its time, or nil.
func pageAfter(ctx context.Context, from store.History, shard int, after Position) (*store.FeedPage, Position, error) {
	for hour := hourOf(int64(after)); ; {
		pages, err := from.ScanRows(ctx, store.FeedPages(shard, hour), store.RowRange{From: store.Number(uint64(after) + 1), Limit: 1})
		if err != nil {
			return nil, 0, err
		}
		if len(pages) > 0 {
			page, err := store.Decode[store.FeedPage](pages[0].Value)
			return page, Position(store.NumberIn(pages[0].Name)), err
		}
		later, err := from.ScanRows(ctx, store.FeedHours(shard), store.RowRange{From: store.Number(hour + 1), Limit: 1})
		if len(later) == 0 {
			return nil, 0, err
		}
		hour = store.NumberIn(later[0].Name)
	}
}
