// Package rediscache keeps a store's seats in Redis: channels' summaries, and
// members' rows with their read cursors.
//
// Invariant: whatever Redis does, Seats returns what the store would. Redis is trusted
// only to lose a suffix of its writes, or any keys. Each shard's entries lie in a random
// namespace that only its owner knows, beside a watermark that moves with every
// projection. An entry counts only if the watermark is where the owner left it, and a
// namespace in any doubt is abandoned, never repaired.
package rediscache

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"

	"github.com/dunlin-im/dunlin/core/store"
)

// Config says where Redis is.
type Config struct {
	// URL is host:port, or one of these. rediss in place of redis means TLS.
	//
	//	redis://user:password@host:port/db
	//	redis+sentinel://host:port?addr=host:port&master_name=name&password=password
	//	redis+cluster://user:password@host:port?addr=host:port
	URL string
	// CAFile replaces the system's roots for TLS.
	CAFile string
	// Prefix starts every key. It holds no braces; the default is "dunlin".
	Prefix string
	Logger *slog.Logger
}

// Store is a [store.Store] whose Seats are cached, for the shards that it has taken over.
type Store struct {
	store.Store
	prefix string
	redis  *Link

	mu     sync.Mutex // guards shards
	shards map[int]*shardCache
}

// Wrap puts Redis in front of inner. It does not need Redis to be up.
func Wrap(inner store.Store, config Config) (*Store, error) {
	if config.Prefix == "" {
		config.Prefix = "dunlin"
	}
	if strings.ContainsAny(config.Prefix, "{}") {
		return nil, errors.New("the prefix of Redis keys cannot hold a brace")
	}
	link, err := Dial(config)
	if err != nil {
		return nil, err
	}
	return &Store{Store: inner, prefix: config.Prefix, redis: link, shards: make(map[int]*shardCache)}, nil
}

// Close ends the connections to Redis. It leaves the inner store open.
func (s *Store) Close() error { return s.redis.Close() }

func (s *Store) shard(number int) *shardCache {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shards[number] == nil {
		s.shards[number] = &shardCache{prefix: s.prefix}
	}
	return s.shards[number]
}

// Takeover implements [store.Journal]. Other owners may have projected since this
// process last did, so the shard starts with an empty cache.
func (s *Store) Takeover(ctx context.Context, shard int, position uint64, record []byte) error {
	cache := s.shard(shard)
	cache.disown()
	err := s.Store.Takeover(ctx, shard, position, record)
	if err == nil {
		cache.own(position)
	}
	return err
}

// Project implements [store.Projections]. It writes the changed rows through to Redis.
func (s *Store) Project(ctx context.Context, shard int, p *store.Projection) error {
	cache := s.shard(shard)
	cache.projecting.Lock()
	defer cache.projecting.Unlock()
	before := cache.beginProjection(p)
	if err := s.Store.Project(ctx, shard, p); err != nil {
		// Some of the rows may be stored, so their channels stay out of the cache.
		cache.abandon(before.space)
		return err
	}
	written := before.isFollowedBy(p) && s.writeThrough(ctx, before, p)
	cache.endProjection(before, p.Checkpoint.Position, written)
	return nil
}

func (s *Store) writeThrough(ctx context.Context, before snapshot, p *store.Projection) bool {
	changed := entries{space: before.space}
	for id, rows := range p.Channels {
		changed.addRows(id, rows)
	}
	return s.put(ctx, changed, before.watermark, p.Checkpoint.Position)
}
