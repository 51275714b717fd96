package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gocql/gocql"
)

// openCassandra connects with the driver's defaults, but for the levels that Dunlin uses.
func (b *bench) openCassandra() (*gocql.Session, error) {
	config := gocql.NewCluster(b.target.Cassandra...)
	config.ProtoVersion, config.Consistency, config.SerialConsistency = 4, gocql.LocalQuorum, gocql.LocalSerial
	session, err := config.CreateSession()
	if err != nil {
		return nil, fmt.Errorf("connect to Cassandra: %w", err)
	}
	return session, nil
}

// counters are what a Cassandra node has counted, by its own virtual tables.
type counters struct {
	// requests is over the connections that are open. A batch is one request.
	requests int64
	// writes and reads count partitions, by table, in all but the system's keyspaces.
	writes, reads map[string]int64
}

func readCounters(ctx context.Context, session *gocql.Session) (c counters, err error) {
	if err := session.Query(`SELECT sum(request_count) FROM system_views.clients`).WithContext(ctx).Scan(&c.requests); err != nil {
		return c, fmt.Errorf("count Cassandra's requests: %w", err)
	}
	if c.writes, err = countByTable(ctx, session, "local_write_latency"); err != nil {
		return c, err
	}
	c.reads, err = countByTable(ctx, session, "local_read_latency")
	return c, err
}

func countByTable(ctx context.Context, session *gocql.Session, view string) (map[string]int64, error) {
	var (
		keyspace, table string
		count           int64
	)
	counts := map[string]int64{}
	rows := session.Query(`SELECT keyspace_name, table_name, count FROM system_views.` + view).WithContext(ctx).Iter()
	for rows.Scan(&keyspace, &table, &count) {
		if !strings.HasPrefix(keyspace, "system") {
			counts[table] += count
		}
	}
	if err := rows.Close(); err != nil {
		return nil, fmt.Errorf("read Cassandra's %s: %w", view, err)
	}
	return counts, nil
}

// perMessage describes the growth of counts by table, largest first.
func perMessage(before, after map[string]int64, messages int64) string {
	growth := func(table string) float64 { return float64(after[table]-before[table]) / float64(messages) }
	var total float64
	var shares []string
	for _, table := range slices.SortedFunc(maps.Keys(after), func(a, b string) int { return cmp.Compare(growth(b), growth(a)) }) {
		if total += growth(table); growth(table) >= 0.0005 {
			shares = append(shares, fmt.Sprintf("%s %.3f", table, growth(table)))
		}
	}
	return fmt.Sprintf("%.3f partitions a message [%s]", total, strings.Join(shares, ", "))
}
