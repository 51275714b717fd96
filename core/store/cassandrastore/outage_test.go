//go:build cluster

package cassandrastore

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/deploy/services"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	if err := process.Poll(ctx, func() (bool, error) { return holds(), nil }); err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

// ownCassandra stops the shared node first, to spare the machine.
func ownCassandra(t *testing.T, options services.CassandraOptions) *services.Cassandra {
	t.Helper()
	check(t, shared.Close())
	return servicestest.Cassandra(t, options)
}

func TestStoreRecoversWhenCassandraIsKilledAndRestarted(t *testing.T) {
	s := openShared(t)
	check(t, s.Takeover(t.Context(), 0, 1, []byte("before")))
	check(t, shared.Cassandra(t).Kill())
	eventually(t, "the store knows that it cannot write", func() bool {
		if err := s.Append(t.Context(), 0, 2, []byte("after")); !errors.Is(err, store.ErrFailing) {
			t.Fatalf("Append = %v, want ErrFailing", err)
		}
		return errors.Is(s.Writable(), store.ErrFailing)
	})

	shared.Cassandra(t)
	eventually(t, "the store is writable, with no call to prompt it", func() bool { return s.Writable() == nil })
	eventually(t, "an Append succeeds", func() bool { return s.Append(t.Context(), 0, 2, []byte("after")) == nil })
	wantJournal(t, s, 0, "before", "after")
}

func TestStoreCarriesOnWithOneOfThreeNodesDown(t *testing.T) {
	cassandra := ownCassandra(t, services.CassandraOptions{Nodes: 3})
	config := newConfig(t, cassandra.Addresses())
	s := startAtOnce(t, config)

	// There are enough shards for each node to be the first choice of some.
	const firstShard, shards = 10, 20
	var written []string
	commitEverywhere := func(record string) {
		t.Helper()
		written = append(written, record)
		position, before, start := uint64(len(written)), s.Statements(), time.Now()
		for shard := firstShard; shard < firstShard+shards; shard++ {
			check(t, s.Takeover(t.Context(), shard, position, []byte(record)))
			check(t, s.CheckFence(t.Context(), shard, position))
			wantJournal(t, s, shard, written...)
		}
		t.Logf("%s: %d requests in %v", record, s.Statements()-before, time.Since(start))
	}
	commitEverywhere("all up")
	check(t, cassandra.Nodes[0].Pause())
	commitEverywhere("one silent")
	check(t, cassandra.Nodes[0].Kill())
	commitEverywhere("one dead")
	wantJournal(t, mustOpen(t, config), firstShard, written...)
}
