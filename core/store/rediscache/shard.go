package rediscache

import (
	"crypto/rand"
	"sync"

	"github.com/dunlin-im/dunlin/core/store"
)

// shardCache is what this process knows of one shard's entries in Redis.
type shardCache struct {
	prefix string
	// projecting is held through a Project, and taken before mu.
	projecting sync.Mutex

	mu  sync.Mutex // guards now
	now snapshot
}

// snapshot is a shard's cache at one moment.
type snapshot struct {
	// space is empty unless the shard's last Takeover succeeded.
	space namespace
	// watermark is the last position written to space, or zero.
	watermark uint64
	// settled is the last position that may have been projected, by anyone.
	settled uint64
	// projections counts those begun.
	projections uint64
	// changing holds the channels of a projection that has begun and not succeeded. They
	// are neither read from the cache nor put in it, so no seat mixes old and new rows.
	changing map[store.ChannelID]*store.ChannelRows
}

// isFollowedBy reports whether p's rows are the newest, and so may be written through.
func (s snapshot) isFollowedBy(p *store.Projection) bool {
	return s.space != "" && p.Checkpoint.Position > s.settled
}

func (c *shardCache) snapshot() snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *shardCache) disown() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now.space = ""
}

func (c *shardCache) own(takeover uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now.settled = max(c.now.settled, takeover-1)
	c.renew()
}

// renew starts an empty namespace. The braces put all its keys in one Cluster slot.
func (c *shardCache) renew() {
	c.now.space, c.now.watermark = namespace(c.prefix+":{"+rand.Text()+"}"), 0
}

// abandon leaves space to expire, if it is still the one in use.
func (c *shardCache) abandon(space namespace) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if space != "" && c.now.space == space {
		c.renew()
	}
}

func (c *shardCache) beginProjection(p *store.Projection) snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now.projections++
	c.now.changing = p.Channels
	return c.now
}

// endProjection follows a projection that the store has. A namespace started since
// before holds none of its channels, and so is right as it stands.
func (c *shardCache) endProjection(before snapshot, position uint64, written bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now.changing, c.now.settled = nil, max(c.now.settled, position)
	switch {
	case before.space == "" || c.now.space != before.space:
	case written:
		c.now.watermark = position
	default:
		c.renew()
	}
}
