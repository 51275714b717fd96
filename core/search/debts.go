package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	owedCall = "search.owed"
	// gapsGroup has a record for each shard whose debts include reading.
	gapsGroup = "search gaps"
	debtPage  = 250
	// A shard's debts are tried again after a growing pause, and looked for every
	// debtInterval in case word of one was lost.
	firstRepay, longestRepay, debtInterval = 250 * time.Millisecond, 15 * time.Second, time.Minute
)

// debt is what the index still needs of one channel, and could not be given at the time.
// Writing it down lets destruction, and the indexing of all else, carry on.
type debt struct {
	Version int `json:"version"`
	// Serial rises with each addition, so that repaying an earlier state clears nothing.
	Serial uint64 `json:"serial"`
	// DropThrough ends a span that is to go.
	DropThrough uint64 `json:"drop_through,omitzero"`
	// The events with After < seq <= Through needed a cold file that could not be read.
	After   uint64 `json:"after,omitzero"`
	Through uint64 `json:"through,omitzero"`
	// Publish says that they go to the sink, and not only to the engine.
	Publish bool `json:"publish,omitzero"`
}

func debtGroup(shard int) string { return "search debts\n" + strconv.Itoa(shard) }

func (ix *Indexer) debtName(id store.ChannelID) store.RecordName {
	return store.RecordName{Group: debtGroup(id.Shard(ix.Shards)), Name: id.Workspace + "\n" + id.ID}
}

// owe durably adds to a channel's debt.
func (ix *Indexer) owe(ctx context.Context, id store.ChannelID, more debt) error {
	var serial uint64
	_, err := store.Update(ctx, ix.Registry, ix.debtName(id), func(stored []byte) ([]byte, error) {
		d, err := decodeRecord[debt](stored)
		if err != nil {
			return nil, err
		}
		if more.Through != 0 && (d.Through == 0 || more.After < d.After) {
			d.After = more.After
		}
		serial = max(cmp.Or(serial, d.Serial+1), d.Serial)
		d.Version, d.Serial, d.Publish = recordVersion, serial, d.Publish || more.Publish
		d.DropThrough, d.Through = max(d.DropThrough, more.DropThrough), max(d.Through, more.Through)
		return protocol.Marshal(d)
	})
	if err != nil {
		return fmt.Errorf("note what the search index is owed: %w", err)
	}
	number := id.Shard(ix.Shards)
	if _, here := ix.feeds.Load(number); here {
		ix.remind(number)
	} else {
		ctx, cancel := context.WithTimeout(ctx, firstRepay)
		defer cancel()
		ix.Peers.Everywhere(ctx, owedCall, []byte(strconv.Itoa(number)))
	}
	return nil
}

func (ix *Indexer) oweReads(ctx context.Context, unread []shard.Stretch, publish bool) error {
	_, err := chat.Each(ctx, unread, func(ctx context.Context, s shard.Stretch) (none struct{}, _ error) {
		return none, ix.owe(ctx, s.Channel, debt{After: s.After, Through: s.Through, Publish: publish})
	})
	return err
}

func (ix *Indexer) remind(shard int) {
	if shard >= 0 && shard < len(ix.owed) {
		wake.Poke(ix.owed[shard])
	}
}

// Repay follows a shard, and works off its debts.
func (ix *Indexer) Repay(ctx context.Context, feed *shard.Feed) {
	for failures := 0; ctx.Err() == nil; {
		err := ix.repayShard(ctx, feed.Shard(), true)
		if failures++; err == nil || ctx.Err() != nil {
			failures = 0
			retry.Sleep(ctx, debtInterval, ix.owed[feed.Shard()])
			continue
		}
		if !errors.Is(err, shard.ErrNotOwner) {
			ix.warn("bring part of the search index up to date yet", err)
		}
		retry.Sleep(ctx, retry.Backoff(firstRepay, longestRepay, failures), nil)
	}
}

// repayShard makes a shard's drops, and if withReads its reads. It carries on past a channel
// whose cold files cannot be read.
func (ix *Indexer) repayShard(ctx context.Context, number int, withReads bool) (unreadable error) {
	for after, more := "", true; more; {
		rows, err := ix.Registry.List(ctx, store.RecordName{Group: debtGroup(number), Name: after}, debtPage)
		if err != nil {
			return err
		}
		if more = len(rows) == debtPage; more {
			after = string(rows[debtPage-1].Name)
		}
		ids, debts, drops := make([]store.ChannelID, len(rows)), make([]debt, len(rows)), update{}
		for i, row := range rows {
			ids[i].Workspace, ids[i].ID, _ = strings.Cut(string(row.Name), "\n")
			if debts[i], err = decodeRecord[debt](row.Value); err != nil {
				return err
			}
			if debts[i].DropThrough != 0 {
				drops.spans = append(drops.spans, index.Span{Workspace: ids[i].Workspace, Channel: ids[i].ID, Through: debts[i].DropThrough})
			}
		}
		if err := (Writer{Engine: ix.Engine}).apply(ctx, drops); err != nil {
			return err
		}
		for i, d := range debts {
			var failure error
			if d.DropThrough = 0; d.Through != 0 && withReads {
				if failure = ix.markGap(ctx, number, true); failure == nil {
					d.After, failure = ix.reread(ctx, ids[i], d)
				}
			}
			if err := ix.leave(ctx, ids[i], rows[i].Value, d); err != nil || (failure != nil && protocol.ColdFailure(failure) == nil) {
				return cmp.Or(err, failure)
			}
			unreadable = cmp.Or(unreadable, failure)
		}
	}
	if unreadable != nil || !withReads {
		return unreadable
	}
	return ix.markGap(ctx, number, false)
}

// leave stores what remains of a debt, unless it has grown, which comes with a reminder.
func (ix *Indexer) leave(ctx context.Context, id store.ChannelID, was []byte, d debt) (err error) {
	var left []byte
	if d.After < d.Through {
		left, err = protocol.Marshal(d)
	}
	if err == nil && string(left) != string(was) {
		_, err = ix.Registry.Swap(ctx, ix.debtName(id), was, left)
	}
	return err
}

// reread indexes a debt's events, and returns how far it got.
func (ix *Indexer) reread(ctx context.Context, id store.ChannelID, d debt) (reached uint64, _ error) {
	var sink Sink = Writer{Engine: ix.Engine, Chat: ix.Chat}
	if d.Publish {
		sink = ix.Sink
	}
	for s := (shard.Stretch{Channel: id, After: d.After, Through: d.Through}); !finished(&s); s.After = reached {
		part, err := readChanges(ctx, ix.Chat, s, awaitRoom(ctx, ix.Load))
		if err = cmp.Or(err, part.coldFailure); err == nil && len(part.changes) > 0 {
			err = sink.Publish(ctx, part.changes)
		}
		if err != nil {
			return s.After, err
		}
		reached = part.reached
	}
	return d.Through, nil
}

func (ix *Indexer) markGap(ctx context.Context, shard int, open bool) error {
	changed := false
	_, err := store.Update(ctx, ix.Registry, store.RecordName{Group: gapsGroup, Name: strconv.Itoa(shard)}, func(was []byte) (mark []byte, _ error) {
		if open {
			mark = []byte{recordVersion}
		}
		changed = changed || open != (was != nil)
		return mark, nil
	})
	if changed {
		ix.wakeAll(ctx)
	}
	return err
}

// hasGaps reports whether the region's index lacks events that are yet to be read.
func (ix *Indexer) hasGaps(ctx context.Context) (bool, error) {
	marks, err := ix.Registry.List(ctx, store.RecordName{Group: gapsGroup}, 1)
	return len(marks) > 0, err
}
