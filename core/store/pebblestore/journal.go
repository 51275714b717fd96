package pebblestore

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/dunlin-im/dunlin/core/store"
)

// shardJournal is the extent of one shard's journal. The folder's lock keeps other
// processes out, so checking it in memory is enough to fence a second writer.
type shardJournal struct {
	appending sync.Mutex    // held through an Append, which may never end
	next      atomic.Uint64 // changed only with appending held

	trimming sync.Mutex // held through a Trim or Read; guards floor
	floor    uint64
}

func journalKey(shard int, position uint64) key {
	return newKey().shard(tableJournal, shard).number(position)
}

func (s *Store) journal(shard int) (*shardJournal, error) {
	if known, ok := s.journals.Load(shard); ok {
		return known.(*shardJournal), nil
	}
	j := &shardJournal{floor: 1}
	floor, err := s.get(newKey().shard(tableFloor, shard))
	if err != nil {
		return nil, err
	}
	if floor != nil {
		j.floor = binary.BigEndian.Uint64(floor)
	}
	j.next.Store(j.floor)
	err = s.scan(journalKey(shard, j.floor), journalKey(shard+1, 0), func(_, _ []byte) (bool, error) {
		j.next.Add(1)
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	known, _ := s.journals.LoadOrStore(shard, j)
	return known.(*shardJournal), nil
}

// Takeover implements [store.Journal]. Every position below the end is refused,
// trimmed or not, so it needs nothing that Append does not.
func (s *Store) Takeover(ctx context.Context, shard int, position uint64, record []byte) error {
	return s.Append(ctx, shard, position, record)
}

// CheckFence implements [store.Journal].
func (s *Store) CheckFence(_ context.Context, shard int, position uint64) error {
	j, err := s.journal(shard)
	if err != nil {
		return err
	}
	if j.next.Load() > position+1 {
		return store.ErrConflict
	}
	return nil
}

// Append implements [store.Journal].
func (s *Store) Append(_ context.Context, shard int, position uint64, record []byte) error {
	j, err := s.journal(shard)
	if err != nil {
		return err
	}
	j.appending.Lock()
	defer j.appending.Unlock()
	if next := j.next.Load(); position > next {
		return fmt.Errorf("append at %d to shard %d, which ends at %d", position, shard, next-1)
	} else if position < next {
		stored, err := s.get(journalKey(shard, position))
		if err == nil && (stored == nil || !bytes.Equal(stored, record)) {
			return store.ErrConflict
		}
		return err
	}
	if err := s.db.Set(journalKey(shard, position), record, pebble.NoSync); err != nil {
		return fmt.Errorf("append: %w", err)
	}
	if err := s.syncer.wait(s.db); err != nil {
		return fmt.Errorf("sync the journal: %w", err)
	}
	j.next.Add(1)
	return nil
}

// Read implements [store.Journal].
func (s *Store) Read(_ context.Context, shard int, from uint64, limit int) ([][]byte, error) {
	j, err := s.journal(shard)
	if err != nil {
		return nil, err
	}
	j.trimming.Lock()
	defer j.trimming.Unlock()
	if from < j.floor {
		return nil, store.ErrConflict
	}
	var records [][]byte
	err = s.scan(journalKey(shard, from), journalKey(shard+1, 0), func(k, record []byte) (bool, error) {
		position := from + uint64(len(records))
		if !bytes.Equal(k, journalKey(shard, position)) {
			return false, fmt.Errorf("the journal of shard %d has no row at %d", shard, position)
		}
		records = append(records, bytes.Clone(record))
		return len(records) < limit, nil
	})
	return records, err
}

// Trim implements [store.Journal]. It deletes row by row, because range deletions
// this frequent would slow every read of the memtable.
func (s *Store) Trim(_ context.Context, shard int, below uint64) error {
	j, err := s.journal(shard)
	if err != nil {
		return err
	}
	j.trimming.Lock()
	defer j.trimming.Unlock()
	if below <= j.floor {
		return nil
	}
	w := newWriter(s.db.NewBatch())
	for position := j.floor; position < below; position++ {
		w.delete(w.key.shard(tableJournal, shard).number(position))
	}
	w.set(w.key.shard(tableFloor, shard), key(nil).number(below))
	if err := w.commit(); err != nil {
		return fmt.Errorf("trim: %w", err)
	}
	j.floor = below
	return nil
}

// Writable implements [store.Journal].
func (s *Store) Writable() error { return s.disk.writable() }
