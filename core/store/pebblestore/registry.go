package pebblestore

import (
	"bytes"
	"context"
	"fmt"

	"github.com/cespare/xxhash/v2"
	"github.com/cockroachdb/pebble/v2"

	"github.com/dunlin-im/dunlin/core/store"
)

func groupKey(name store.RecordName) key {
	return newKey().table(tableRegistry).text(name.Workspace).text(name.Group)
}

func registryKey(name store.RecordName) key { return groupKey(name).text(name.Name) }

// List implements [store.Registry].
func (s *Store) List(_ context.Context, after store.RecordName, limit int) (entries []*store.Entry, err error) {
	group := groupKey(after)
	err = s.scan(registryKey(after).end(), group.end(), func(k, value []byte) (bool, error) {
		entries = append(entries, &store.Entry{Name: bytes.Clone(k[len(group) : len(k)-1]), Value: bytes.Clone(value)})
		return len(entries) < limit, nil
	})
	return entries, err
}

// Get implements [store.Registry].
func (s *Store) Get(_ context.Context, name store.RecordName) ([]byte, error) {
	return s.get(registryKey(name))
}

// Put implements [store.Registry].
func (s *Store) Put(ctx context.Context, name store.RecordName, value []byte) error {
	_, err := s.abandonable(ctx, func() ([]byte, error) { return nil, s.setRecord(registryKey(name), value, pebble.NoSync) })
	return err
}

// Swap implements [store.Registry].
func (s *Store) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	return s.abandonable(ctx, func() ([]byte, error) {
		k := registryKey(name)
		turn := &s.registry[xxhash.Sum64(k)%uint64(len(s.registry))]
		turn.Lock()
		defer turn.Unlock()
		current, err := s.get(k)
		if err != nil || !bytes.Equal(current, old) {
			return current, err
		}
		return value, s.setRecord(k, value, pebble.Sync)
	})
}

// abandonable runs write beside the caller, who must return even if the disk never does.
func (s *Store) abandonable(ctx context.Context, write func() ([]byte, error)) ([]byte, error) {
	if err := s.disk.writable(); err != nil {
		return nil, err
	}
	type outcome struct {
		current []byte
		err     error
	}
	done := make(chan outcome, 1)
	s.swaps.Go(func() {
		current, err := write()
		done <- outcome{current, err}
	})
	select {
	case o := <-done:
		return o.current, o.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *Store) setRecord(k key, value []byte, options *pebble.WriteOptions) (err error) {
	if len(value) == 0 {
		err = s.db.Delete(k, options)
	} else {
		err = s.db.Set(k, value, options)
	}
	if err != nil {
		return fmt.Errorf("write record: %w", err)
	}
	return nil
}
