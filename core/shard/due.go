package shard

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
)

// sweepRetry is how soon a channel is due again if sweeping it changed nothing.
const sweepRetry = 5 * time.Second

// dueChannels is when each of a shard's channels that has something to expire or
// destroy next needs sweeping.
type dueChannels struct {
	mu sync.Mutex // guards the fields below
	// times keeps zeros until it is loaded, so that older stored times do not count.
	times  map[store.ChannelID]int64
	loaded bool
}

// dueRow returns the row that follows a change of marks, or nil if none does.
func dueRow(shard int, id store.ChannelID, marks *store.Marks) *store.Row {
	if len(marks.GetPeriods()) == 0 {
		return nil
	}
	var value []byte
	if due := marks.Due(); due != 0 {
		value = []byte(store.Number(uint64(due)))
	}
	return store.ShardDue(shard).Row(id.Name()).Holding(value)
}

func (d *dueChannels) note(id store.ChannelID, marks *store.Marks) {
	if len(marks.GetPeriods()) == 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.times[id] = marks.Due(); d.loaded && marks.Due() == 0 {
		delete(d.times, id)
	}
}

// Due returns the channels that need sweeping now. One goroutine calls it.
func (f *Feed) Due(ctx context.Context) (ids []store.ChannelID, _ error) {
	s, d := f.shard, &f.shard.due
	var stored []*store.Entry
	if !d.loaded {
		var err error
		if stored, err = s.Store.ScanRows(ctx, store.ShardDue(s.number), store.RowRange{Limit: math.MaxInt}); err != nil {
			return nil, fmt.Errorf("read what is due: %w", err)
		}
	}
	now := s.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.loaded = true
	for _, entry := range stored {
		id := store.ChannelNamed(entry.Name)
		if _, newer := d.times[id]; !newer {
			d.times[id] = int64(store.NumberIn(entry.Value))
		}
	}
	for id, due := range d.times {
		if due == 0 {
			delete(d.times, id)
		} else if due <= now.UnixMicro() {
			ids, d.times[id] = append(ids, id), now.Add(sweepRetry).UnixMicro()
		}
	}
	return ids, nil
}
