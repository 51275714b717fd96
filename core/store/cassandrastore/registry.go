package cassandrastore

import (
	"context"
	"fmt"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
)

func groupPartition(name store.RecordName) key { return key{}.text(name.Workspace).text(name.Group) }
func recordName(name store.RecordName) key     { return key{}.text(name.Name) }

// Get implements [store.Registry].
func (s *Store) Get(ctx context.Context, name store.RecordName) ([]byte, error) {
	rows, err := s.db.get(ctx, tableRegistry, groupPartition(name), recordName(name))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return rows[0].value, nil
}

// List implements [store.Registry].
func (s *Store) List(ctx context.Context, after store.RecordName, limit int) (entries []*store.Entry, err error) {
	rest := wholePartition(tableRegistry, groupPartition(after))
	rest.from, rest.page = recordName(after).next(), limit
	err = s.db.scan(ctx, rest, func(r row) (bool, error) {
		entries = append(entries, &store.Entry{Name: r.name[:len(r.name)-1], Value: r.value})
		return len(entries) < limit, nil
	})
	return entries, err
}

// Put implements [store.Registry].
func (s *Store) Put(ctx context.Context, name store.RecordName, value []byte) error {
	m := &mutation{table: tableRegistry, partition: groupPartition(name)}
	if len(value) == 0 {
		m.delete(recordName(name))
	} else {
		m.put(recordName(name), value)
	}
	return s.db.write(ctx, m, time.Now().UnixMicro())
}

// Swap implements [store.Registry].
func (s *Store) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	partition := groupPartition(name)
	stored, err := s.db.conditional(ctx, partition, "value", value, `UPDATE registry SET value = ? WHERE partition = ? AND name = ? IF value = ?`,
		nullIfEmpty(value), []byte(partition), []byte(recordName(name)), nullIfEmpty(old))
	if err != nil {
		return nil, fmt.Errorf("write record: %w", err)
	}
	return nullIfEmpty(stored), nil
}

// nullIfEmpty returns nil, which is bound as null: what a missing row equals, and
// what deletes one.
func nullIfEmpty(value []byte) []byte {
	if len(value) == 0 {
		return nil
	}
	return value
}
