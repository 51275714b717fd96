package cassandrastore

import (
	"context"

	"github.com/gocql/gocql"
)

// A mutation ends at either bound, far below the 16 MiB that Cassandra allows, so
// that no request holds up the commits behind it for long.
const (
	mutationRows  = 500
	mutationBytes = 256 << 10
)

// mutationPartitions bounds how many replicas one request makes its coordinator write to.
const mutationPartitions = 20

// mutation is changes to one partition: one request, which each replica applies whole.
type mutation struct {
	table     table
	partition key
	// alike, if not empty, lists every partition that gets the same marks and deletes. Each is
	// applied whole, but not together with the others.
	alike [][]byte
	puts  []row
	// marks name rows that have no value. One statement writes them all, which costs
	// Cassandra far less than a statement for each.
	marks   [][]byte
	deletes [][]byte
	// ranges are deleted from the first name up to but not including the second.
	ranges [][2][]byte
	bytes  int
}

func (m *mutation) isFull() bool {
	return len(m.puts)+len(m.marks)+len(m.deletes) >= mutationRows || m.bytes >= mutationBytes
}

func (m *mutation) put(name key, value []byte) {
	m.puts = append(m.puts, row{name, value})
	m.bytes += len(value)
}

func (m *mutation) mark(name key)   { m.marks = append(m.marks, name) }
func (m *mutation) delete(name key) { m.deletes = append(m.deletes, name) }

func (m *mutation) deleteRange(from, before key) {
	m.ranges = append(m.ranges, [2][]byte{from, before})
}

// statements uses UPDATE, which unlike INSERT stores nothing but the cell.
func (m *mutation) statements() []gocql.BatchEntry {
	entries := make([]gocql.BatchEntry, 0, len(m.puts)+1)
	partition := any([]byte(m.partition))
	put := `UPDATE ` + string(m.table) + ` SET value = ? WHERE partition = ? AND name = ?`
	for _, r := range m.puts {
		entries = append(entries, gocql.BatchEntry{Stmt: put, Args: []any{r.value, partition, []byte(r.name)}})
	}
	named := ` WHERE partition = ? AND name IN ?`
	if len(m.alike) > 0 {
		named, partition = ` WHERE partition IN ? AND name IN ?`, m.alike
	}
	if len(m.marks) > 0 {
		mark := `UPDATE ` + string(m.table) + ` SET value = 0x` + named
		entries = append(entries, gocql.BatchEntry{Stmt: mark, Args: []any{partition, m.marks}})
	}
	if len(m.deletes) > 0 {
		remove := `DELETE FROM ` + string(m.table) + named
		entries = append(entries, gocql.BatchEntry{Stmt: remove, Args: []any{partition, m.deletes}})
	}
	for _, r := range m.ranges {
		remove := `DELETE FROM ` + string(m.table) + ` WHERE partition = ? AND name >= ? AND name < ?`
		entries = append(entries, gocql.BatchEntry{Stmt: remove, Args: []any{partition, r[0], r[1]}})
	}
	return entries
}

// write applies m as of timestamp, which must be positive: the driver takes zero for now.
func (c *client) write(ctx context.Context, m *mutation, timestamp int64) error {
	entries := m.statements()
	if len(entries) == 1 {
		return c.exec(ctx, m.partition, timestamp, entries[0].Stmt, entries[0].Args...)
	}
	return c.do(ctx, m.partition, func(ctx context.Context, session *gocql.Session) error {
		batch := session.NewBatch(gocql.UnloggedBatch).WithContext(ctx).WithTimestamp(timestamp)
		batch.Entries = entries
		return session.ExecuteBatch(batch)
	})
}

// exec sends the timestamp in the request's header, which means USING TIMESTAMP.
func (c *client) exec(ctx context.Context, partition key, timestamp int64, statement string, args ...any) error {
	return c.do(ctx, partition, func(ctx context.Context, session *gocql.Session) error {
		return session.Query(statement, args...).WithContext(ctx).WithTimestamp(timestamp).Exec()
	})
}

// raise stores one of a shard's rows, unless it is stored for a later position.
func (c *client) raise(ctx context.Context, shard int, name byte, position uint64, value []byte) error {
	if position == 0 {
		return nil
	}
	m := &mutation{table: tableState, partition: shardPartition(shard)}
	m.put(key{name}, value)
	return c.write(ctx, m, int64(position))
}
