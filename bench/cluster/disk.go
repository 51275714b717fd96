package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gocql/gocql"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/deploy/process"
)

const (
	// diskMessages makes the error small, of sizes that Cassandra rounds to mebibytes.
	diskMessages = 150_000
	flushEvery   = time.Second
)

// disk measures what each table holds for a message, on one replica, once it has been flushed.
func (b *bench) disk(ctx context.Context) error {
	l := new(load)
	if err := b.underLoad(ctx, l, func(ctx context.Context) error {
		return process.Poll(ctx, func() (bool, error) { return l.acked.Load() >= diskMessages, nil })
	}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := b.target.AwaitHistory(ctx); err != nil {
		return err
	}
	session, err := b.openCassandra()
	if err != nil {
		return err
	}
	defer session.Close()
	keyspace := "dunlin_" + b.target.Regions[0]
	// CQL cannot ask for a flush, but can set a table's timer.
	for _, table := range []string{"events", "keys", "state", "journal"} {
		statement := fmt.Sprintf(`ALTER TABLE %s.%s WITH memtable_flush_period_in_ms = %d`, keyspace, table, flushEvery.Milliseconds())
		if err := session.Query(statement).WithContext(ctx).Exec(); err != nil {
			return fmt.Errorf("flush %s: %w", table, err)
		}
	}
	var sizes map[string]int64
	for earlier := sizes; sizes["events"] == 0 || !maps.Equal(sizes, earlier); {
		if err := command.Sleep(ctx, 4*flushEvery); err != nil {
			return err
		}
		earlier = sizes
		if sizes, err = tableSizes(ctx, session, keyspace); err != nil {
			return err
		}
	}
	var messages uint64
	for _, p := range b.pairs {
		messages += p.sent
	}
	b.report("disk", "bytes for each of %d messages, with %d of text that does not compress", messages, textBytes)
	for _, table := range slices.Sorted(maps.Keys(sizes)) {
		b.report("  "+table, "%.0f", float64(sizes[table])/float64(messages))
	}
	return nil
}

func tableSizes(ctx context.Context, session *gocql.Session, keyspace string) (map[string]int64, error) {
	var (
		table     string
		mebibytes int64
	)
	sizes := map[string]int64{}
	rows := session.Query(`SELECT table_name, mebibytes FROM system_views.disk_usage WHERE keyspace_name = ?`, keyspace).WithContext(ctx).Iter()
	for rows.Scan(&table, &mebibytes) {
		sizes[table] = mebibytes << 20
	}
	if err := rows.Close(); err != nil {
		return nil, fmt.Errorf("read Cassandra's disk_usage: %w", err)
	}
	return sizes, nil
}
