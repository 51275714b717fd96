package pebblestore

import (
	"bytes"
	"context"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/dunlin-im/dunlin/core/store"
)

func registryKey(name store.RecordName) key {
	return newKey().table(tableRegistry).text(name.Workspace).text(name.Name)
}

// Get implements [store.Registry].
func (s *Store) Get(_ context.Context, name store.RecordName) ([]byte, error) {
	return s.get(registryKey(name))
}

// Swap implements [store.Registry].
func (s *Store) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	if err := s.disk.writable(); err != nil {
		return nil, err
	}
	type outcome struct {
		current []byte
		err     error
	}
	// A write to a failed disk never returns, and the caller must.
	done := make(chan outcome, 1)
	s.swaps.Go(func() {
		current, err := s.swap(registryKey(name), old, value)
		done <- outcome{current, err}
	})
	select {
	case o := <-done:
		return o.current, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Store) swap(k key, old, value []byte) ([]byte, error) {
	s.registry.Lock()
	defer s.registry.Unlock()
	current, err := s.get(k)
	if err != nil || !bytes.Equal(current, old) {
		return current, err
	}
	if err := s.db.Set(k, value, pebble.Sync); err != nil {
		return nil, fmt.Errorf("write record: %w", err)
	}
	return value, nil
}
