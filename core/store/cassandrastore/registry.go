package cassandrastore

import (
	"context"
	"fmt"

	"github.com/dunlin-im/dunlin/core/store"
)

func registryPartition(name store.RecordName) key { return key{}.text(name.Workspace).text(name.Name) }

// Get implements [store.Registry].
func (s *Store) Get(ctx context.Context, name store.RecordName) ([]byte, error) {
	partition := registryPartition(name)
	rows, err := s.db.rows(ctx, partition, `SELECT name, value FROM registry WHERE name = ?`, []byte(partition))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return rows[0].value, nil
}

// Swap implements [store.Registry].
func (s *Store) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	if len(old) == 0 {
		old = nil // bound as null, which is what a missing row equals
	}
	partition := registryPartition(name)
	stored, err := s.db.conditional(ctx, partition, "value", value,
		`UPDATE registry SET value = ? WHERE name = ? IF value = ?`, value, []byte(partition), old)
	if err != nil {
		return nil, fmt.Errorf("write record: %w", err)
	}
	if len(stored) == 0 {
		return nil, nil
	}
	return stored, nil
}
