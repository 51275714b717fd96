// Package cassandrastore keeps one region's data in a Cassandra keyspace.
//
// Invariant: only the journal and the registry are written conditionally. Every other
// write carries a timestamp taken from the journal, so it can be repeated, by any
// process and in any order, and leave the same rows.
package cassandrastore

import (
	"context"
	"fmt"
	"log/slog"

	"golang.org/x/sync/semaphore"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/fence"
)

// Store is a [store.Store] on Cassandra. It reconnects by itself.
type Store struct {
	*fence.Journal
	db *client
	// projecting bounds the requests that all shards' projections have in flight.
	projecting *semaphore.Weighted
}

var _ store.Store = (*Store)(nil)

// Open connects, checks the nodes' settings, and creates or migrates the schema.
// Any number of processes may do so at once. ctx bounds only the call.
func Open(ctx context.Context, config Config) (*Store, error) {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	s, err := open(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open Cassandra keyspace %q: %w", config.Keyspace, err)
	}
	return s, nil
}

func open(ctx context.Context, config Config) (*Store, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	admin, err := connectAdmin(ctx, config)
	if err != nil {
		return nil, err
	}
	defer admin.close()
	config.Datacenter = admin.datacenter
	if err := admin.checkSettings(ctx); err != nil {
		return nil, err
	}
	if err := admin.ensureKeyspace(ctx); err != nil {
		return nil, err
	}
	db, err := connect(ctx, config)
	if err != nil {
		return nil, err
	}
	s := &Store{
		Journal:    fence.New(journalTable{db}, journalSegments),
		db:         db,
		projecting: semaphore.NewWeighted(int64(projectionRequestsPerNode * len(admin.nodes))),
	}
	if err := admin.migrate(ctx, s); err != nil {
		db.close()
		return nil, err
	}
	return s, nil
}

// Close ends the store's connections. Calls in flight fail. The error is always nil.
func (s *Store) Close() error {
	s.db.close()
	return nil
}

// Writable implements [store.Journal]. It fails while no node can be reached.
func (s *Store) Writable() error {
	if s.db.unreachable.Load() {
		return fmt.Errorf("%w: no Cassandra node can be reached", store.ErrFailing)
	}
	return nil
}

// Statements counts the requests sent since Open. A batch is one, and so is each
// page and each retry.
func (s *Store) Statements() uint64 { return s.db.requests.Load() }
