// Package ratelimit bounds each user's commands, over all of their connections and
// REST calls together, and keeps one workspace from crowding out the others.
package ratelimit

import (
	"maps"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// burstSeconds of a user's allowance can be spent at once.
	burstSeconds = 2
	// sweepInterval is how often users who are back at a full allowance are forgotten,
	// and workspaces that have been silent for as long.
	sweepInterval = time.Minute
)

// Config sets the limits, in commands a second.
type Config struct {
	// PerUser turns every limit off if it is zero.
	PerUser float64
	// PerWorkspace is no limit if it is zero.
	PerWorkspace int
	Load         *overload.Gauge
}

// Limiter is a token bucket for each user, and an account for each workspace.
type Limiter struct {
	Config
	started time.Time

	mu      sync.Mutex // guards the fields below
	buckets map[protocol.Identity]*rate.Limiter
	tenants map[string]*tenant
	busiest *tenant
	swept   time.Time
}

// New returns a limiter that has seen nobody.
func New(config Config) *Limiter {
	now := time.Now()
	return &Limiter{
		Config: config, started: now, swept: now,
		buckets: make(map[protocol.Identity]*rate.Limiter), tenants: make(map[string]*tenant), busiest: new(tenant),
	}
}

// Allow counts one command of so many bytes, or refuses it and says when to try again.
func (l *Limiter) Allow(who protocol.Identity, bytes int) error {
	if l.PerUser == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.swept) >= sweepInterval {
		l.swept = now
		maps.DeleteFunc(l.buckets, func(_ protocol.Identity, b *rate.Limiter) bool { return b.TokensAt(now) >= float64(b.Burst()) })
		maps.DeleteFunc(l.tenants, func(_ string, t *tenant) bool {
			return now.Sub(l.started)-time.Duration(t.second)*time.Second > sweepInterval
		})
	}
	bucket := l.buckets[who]
	if bucket == nil {
		limit := l.PerUser * float64(who.Role.Allowance())
		bucket = rate.NewLimiter(rate.Limit(limit), int(math.Ceil(limit*burstSeconds)))
		l.buckets[who] = bucket
	}
	if bucket.AllowN(now, 1) {
		return l.allowWorkspace(who.Workspace, bytes, now)
	}
	limit := float64(bucket.Limit())
	refusal := protocol.Errorf(protocol.CodeRateLimited, "more than %g commands a second", limit)
	refusal.RetryAfterMS = max(1, int64(math.Ceil((1-bucket.TokensAt(now))/limit*1000)))
	return refusal
}
