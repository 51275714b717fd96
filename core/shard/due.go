package shard

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/store"
)

// sweepRetry is how soon a channel is due again if sweeping it changed nothing.
const sweepRetry = 5 * time.Second

// due is when a channel next needs sweeping: at a time, or once its workspace's policy has
// been loosened after the revision deferredBy. Zero is neither.
type due struct {
	at         int64
	deferredBy uint64
	// notBefore is set while a sweep that was started has changed nothing.
	notBefore int64
}

func dueOf(marks *store.Marks) due { return due{at: marks.Due(), deferredBy: marks.DeferredBy} }

// dueChannels is those of a shard's channels that have something to expire or destroy.
type dueChannels struct {
	mu sync.Mutex // guards the fields below
	// times keeps zeros until it is loaded, so that older stored times do not count.
	times  map[store.ChannelID]due
	loaded bool
}

// hasChores reports whether marks may say that something is due, or have just ceased to.
func hasChores(marks *store.Marks) bool {
	return len(marks.GetPeriods()) > 0 || marks.GetScrubbed()
}

// dueRow returns the row that follows a change of marks, or nil if none does.
func dueRow(shard int, id store.ChannelID, marks *store.Marks) *store.Row {
	if !hasChores(marks) {
		return nil
	}
	var value []byte
	if d := dueOf(marks); d != (due{}) {
		value = []byte(store.Number(uint64(d.at)) + store.Number(d.deferredBy))
	}
	return store.ShardDue(shard).Row(id.Name()).Holding(value)
}

// dueIn is the reverse of dueRow.
func dueIn(value []byte) due {
	return due{at: int64(store.NumberIn(value)), deferredBy: store.NumberIn(value[len(value)/2:])}
}

func (d *dueChannels) note(id store.ChannelID, marks *store.Marks) {
	if !hasChores(marks) {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.times[id] = dueOf(marks); d.loaded && d.times[id] == (due{}) {
		delete(d.times, id)
	}
}

// visitDue visits the channels that need sweeping by a time, and may change their entries.
func (s *shard) visitDue(ctx context.Context, by time.Time, visit func(store.ChannelID, *due)) error {
	d := &s.due
	d.mu.Lock()
	loaded := d.loaded
	d.mu.Unlock()
	stored := make(map[store.ChannelID]due)
	if !loaded {
		err := history.EachRow(ctx, s.Store, store.ShardDue(s.number), func(row *store.Entry) error {
			stored[store.ChannelNamed(row.Name)] = dueIn(row.Value)
			return nil
		})
		if err != nil {
			return fmt.Errorf("read what is due: %w", err)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, entry := range stored {
		if _, newer := d.times[id]; !newer && !d.loaded {
			d.times[id] = entry
		}
	}
	d.loaded = true
	for id, entry := range d.times {
		switch {
		case entry == due{}:
			delete(d.times, id)
		case entry.at != 0 && entry.at <= by.UnixMicro(), entry.deferredBy != 0 && entry.deferredBy < s.committedTenant(id.Workspace).getPolicy().OrDefault().Loosened:
			visit(id, &entry)
			d.times[id] = entry
		}
	}
	return nil
}

// Due returns the channels that need sweeping now.
func (f *Feed) Due(ctx context.Context) (ids []store.ChannelID, err error) {
	now := f.shard.Now()
	err = f.shard.visitDue(ctx, now, func(id store.ChannelID, entry *due) {
		if entry.notBefore <= now.UnixMicro() {
			ids, entry.notBefore = append(ids, id), now.Add(sweepRetry).UnixMicro()
		}
	})
	return ids, err
}

// Unswept returns the ids of a workspace's channels, in a shard that is served here, that
// need sweeping by a time.
func (set *Set) Unswept(ctx context.Context, number int, workspace string, by time.Time) (ids []string, err error) {
	err = set.shards[number].Load().visitDue(ctx, by, func(id store.ChannelID, _ *due) {
		if id.Workspace == workspace {
			ids = append(ids, id.ID)
		}
	})
	return ids, err
}
