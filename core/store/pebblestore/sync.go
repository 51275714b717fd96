package pebblestore

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// syncer shares one sync among the shards that commit at about the same time.
// Pebble does that only for writers that run in parallel: on one processor it would
// sync for the first shard before the second had a turn.
type syncer struct {
	written atomic.Uint64 // counts the writes that have asked for a sync

	mu     sync.Mutex // held through a sync; guards synced
	synced uint64     // how many of those writes are durable
}

// wait returns once all that was written to db before the call is durable.
func (s *syncer) wait(db *pebble.DB) error {
	ticket := s.written.Add(1)
	runtime.Gosched() // let every shard that is ready write first
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.synced >= ticket {
		return nil
	}
	covered := s.written.Load()
	if err := db.LogData(nil, pebble.Sync); err != nil {
		return err
	}
	s.synced = covered
	return nil
}
