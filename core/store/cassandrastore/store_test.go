//go:build cluster

package cassandrastore

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/fence"
	"github.com/dunlin-im/dunlin/core/store/rediscache"
	"github.com/dunlin-im/dunlin/core/store/storetest"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
)

var shared servicestest.Shared

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

func newConfig(t *testing.T, hosts []string) Config {
	return Config{Hosts: hosts, Keyspace: "test_" + strings.ToLower(rand.Text()), Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

func mustOpen(t *testing.T, config Config) *Store {
	t.Helper()
	s, err := Open(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func openShared(t *testing.T) *Store {
	t.Helper()
	return mustOpen(t, newConfig(t, shared.Cassandra(t).Addresses()))
}

func runContract(t *testing.T, s store.Store) {
	shard := 0
	storetest.Run(t, func(*testing.T) (store.Store, int) {
		shard++
		return s, shard
	})
}

func TestContract(t *testing.T) { runContract(t, openShared(t)) }

func TestContractBehindRedis(t *testing.T) {
	cached, err := rediscache.Wrap(openShared(t), rediscache.Config{URL: servicestest.Redis(t).URL()})
	check(t, err)
	defer cached.Close()
	runContract(t, cached)
}

func TestCoresStartAtOnce(t *testing.T) {
	startAtOnce(t, newConfig(t, shared.Cassandra(t).Addresses()))
}

// startAtOnce has each core write as soon as it is up, and checks that nothing is lost.
func startAtOnce(t *testing.T, config Config) *Store {
	const cores = 4
	var starts errgroup.Group
	for shard := range cores {
		starts.Go(func() error {
			s, err := Open(t.Context(), config)
			if err != nil {
				return err
			}
			defer s.Close()
			return s.Takeover(t.Context(), shard, 1, []byte("first"))
		})
	}
	check(t, starts.Wait())
	s := mustOpen(t, config)
	for shard := range cores {
		wantJournal(t, s, shard, "first")
	}
	return s
}

func wantJournal(t *testing.T, s *Store, shard int, want ...string) {
	t.Helper()
	records, err := s.Read(t.Context(), shard, 1, len(want)+1)
	check(t, err)
	if !slices.EqualFunc(records, want, func(got []byte, want string) bool { return string(got) == want }) {
		t.Errorf("shard %d holds %q, want %q", shard, records, want)
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	config := newConfig(t, shared.Cassandra(t).Addresses())
	latest := len(migrations(config.Keyspace))
	_, err := mustOpen(t, config).Swap(t.Context(), schemaRecord(), fmt.Append(nil, latest), fmt.Append(nil, latest+1))
	check(t, err)
	if _, err := Open(t.Context(), config); !errors.Is(err, store.ErrNewerFormat) {
		t.Fatalf("Open = %v, want ErrNewerFormat", err)
	}
}

func TestImpossiblePlacementIsExplained(t *testing.T) {
	for want, change := range map[string]func(*Config){
		`no node is in datacenter "mars"`: func(c *Config) { c.Datacenter = "mars" },
		"needs as many nodes":             func(c *Config) { c.Replication = 3 },
	} {
		config := newConfig(t, shared.Cassandra(t).Addresses())
		change(&config)
		if _, err := Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Open = %v, want %q", err, want)
		}
	}
}

func TestTrimLeavesOnlyTakeovers(t *testing.T) {
	s := openShared(t)
	const second, end = 9, uint64(journalSegments)
	for position := uint64(1); position < end; position++ {
		write := s.Append
		if position == 1 || position == second {
			write = s.Takeover
		}
		check(t, write(t.Context(), 0, position, fmt.Append(nil, position)))
	}
	check(t, s.Trim(t.Context(), 0, end))
	check(t, s.Append(t.Context(), 0, 5, []byte("5"))) // a repeat that lands late

	rows, err := journalTable{s.db}.ListSpan(t.Context(), 0, journalSegments.Of(0))
	check(t, err)
	if !slices.EqualFunc(rows, []uint64{1, second}, func(row fence.Row, position uint64) bool { return row.Position == position }) {
		t.Errorf("the trimmed segment holds %v", rows)
	}
}
