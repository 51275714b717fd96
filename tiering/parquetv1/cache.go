package parquetv1

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// part names a row group of a file, or its index.
type part struct {
	key    string
	number int
}

const indexPart = -1

type sized interface{ size() int }

// cache keeps what was used last. Overflow: the rest is dropped, and so is a part larger than it.
type cache struct {
	capacity int

	mu    sync.Mutex // guards the fields below
	parts *simplelru.LRU[part, sized]
	bytes int
}

func newCache(capacity int) *cache {
	c := &cache{capacity: capacity}
	c.parts, _ = simplelru.NewLRU(math.MaxInt, func(_ part, value sized) { c.bytes -= value.size() }) // it fails only for no size
	return c
}

func (c *cache) get(p part) sized {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, _ := c.parts.Get(p)
	return value
}

func (c *cache) put(p part, value sized) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.parts.Contains(p) || value.size() > c.capacity {
		return
	}
	c.parts.Add(p, value)
	for c.bytes += value.size(); c.bytes > c.capacity; {
		c.parts.RemoveOldest()
	}
}

func (c *cache) forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.parts.Keys() {
		if p.key == key {
			c.parts.Remove(p)
		}
	}
}
