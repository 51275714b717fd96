package shard

import (
	"context"

	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/store"
)

// Replay brings the rows of a store that nothing is serving up to the end of its journal.
func Replay(ctx context.Context, stopped store.Store, shards int) (err error) {
	for number := 0; number < shards && err == nil; number++ {
		_, err = replay(ctx, stopped, number)
	}
	return err
}

// Receive tells a shard of a workspace whose rows were stored behind its back, and that
// nobody is using yet. An owner reads usage and what is due only as it takes over.
func (set *Set) Receive(ctx context.Context, number int, workspace string, usage *store.Usage) error {
	s := set.shards[number].Load()
	if s == nil {
		return ErrNotOwner
	}
	err := history.EachRow(ctx, s.Store, store.ShardDue(number), func(row *store.Entry) error {
		if id := store.ChannelNamed(row.Name); id.Workspace == workspace {
			s.due.mu.Lock()
			defer s.due.mu.Unlock()
			s.due.times[id] = dueIn(row.Value)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.await(ctx, &peek{adoption: &adoption{workspace: workspace, usage: usage}})
}
