package region

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/dunlin-im/dunlin/core/store"
)

// sortedRows has only the names of some partitions' rows, in order.
type sortedRows struct {
	store.Store
	names map[store.Partition][]string
}

func (s sortedRows) ScanRows(_ context.Context, partition store.Partition, r store.RowRange) (entries []*store.Entry, _ error) {
	for _, name := range s.names[partition] {
		if r.Holds(name) && len(entries) < r.Limit {
			entries = append(entries, &store.Entry{Name: []byte(name)})
		}
	}
	return entries, nil
}

func TestEachChannelOfAWorkspaceIsVisitedOnceInOrder(t *testing.T) {
	const shards = 3
	for _, count := range []int{0, 7, 10 * channelPage} {
		rows := sortedRows{names: map[store.Partition][]string{}}
		var got, want []string
		for _, workspace := range []string{"v", "w", "w2"} {
			for i := range count {
				id := store.ChannelID{Workspace: workspace, ID: fmt.Sprintf("c%05d", i)}
				partition := store.ShardChannels(id.Shard(shards))
				if rows.names[partition] = append(rows.names[partition], id.Name()); workspace == "w" {
					want = append(want, id.ID)
				}
			}
		}
		err := (&Region{Shards: shards, Store: rows}).EachChannels(t.Context(), "w", func(ids []string) error {
			got = append(got, ids...)
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("of %d channels, %d were visited, or out of order (%v)", count, len(got), err)
		}
	}
}
