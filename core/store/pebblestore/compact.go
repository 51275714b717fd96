package pebblestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/internal/retry"
)

const deletionPoll = 10 * time.Millisecond

// Compact implements [store.Store]. One database holds every shard, so it does them all.
func (s *Store) Compact(ctx context.Context, _ []int) error {
	s.compacting.Lock()
	defer s.compacting.Unlock()
	err := s.disk.trouble()
	if err == nil {
		err = s.emptyLogs(ctx)
	}
	if err == nil {
		err = s.db.Compact(ctx, []byte{0}, []byte{0xff}, true)
	}
	if err == nil {
		err = s.awaitDeletions(ctx)
	}
	if err != nil {
		return fmt.Errorf("compact: %w", err)
	}
	return nil
}

func (s *Store) filesNamed(suffix string) ([]string, error) {
	names, err := s.disk.List(s.disk.dir)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, suffix) }), err
}

// emptyLogs flushes the write-ahead logs, and empties them. Pebble keeps old ones to write
// over, and expects to find them, so they cannot be removed.
func (s *Store) emptyLogs(ctx context.Context) error {
	s.disk.freshLogs.Store(true)
	defer s.disk.freshLogs.Store(false)
	logs, err := s.filesNamed(".log")
	if err != nil {
		return err
	}
	flushed, err := s.db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
	case <-ctx.Done():
		return ctx.Err()
	}
	for _, name := range logs {
		empty, err := s.disk.FS.Create(s.disk.PathJoin(s.disk.dir, name), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		if err := empty.Close(); err != nil {
			return err
		}
	}
	return nil
}

// awaitDeletions returns once the tables that have been replaced are gone, which Pebble
// sees to in the background, after their last readers.
func (s *Store) awaitDeletions(ctx context.Context) error {
	waiting, err := s.filesNamed(".sst")
	for err == nil {
		levels, tablesErr := s.db.SSTables()
		present, listErr := s.filesNamed(".sst")
		replaced := make(map[string]bool)
		for _, name := range present {
			replaced[name] = true
		}
		for _, table := range slices.Concat(levels...) {
			delete(replaced, table.BackingSSTNum.String()+".sst")
		}
		err = errors.Join(tablesErr, listErr, ctx.Err())
		if waiting = slices.DeleteFunc(waiting, func(name string) bool { return !replaced[name] }); len(waiting) == 0 {
			break
		}
		retry.Sleep(ctx, deletionPoll, nil)
	}
	return err
}
