// Package ratelimit bounds each user's commands, over all of their connections and
// REST calls together.
package ratelimit

import (
	"maps"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// burstSeconds of a user's allowance can be spent at once.
	burstSeconds = 2
	// backendFactor raises the limit of the roles that act for many users.
	backendFactor = 100
	// sweepInterval is how often users who are back at a full allowance are forgotten.
	sweepInterval = time.Minute
)

// Limiter is a token bucket for each user.
type Limiter struct {
	perSecond float64

	mu      sync.Mutex // guards the fields below
	buckets map[protocol.Identity]*rate.Limiter
	swept   time.Time
}

// New returns a limiter of perSecond commands a user. Zero is no limit.
func New(perSecond float64) *Limiter {
	return &Limiter{perSecond: perSecond, buckets: make(map[protocol.Identity]*rate.Limiter), swept: time.Now()}
}

// Allow counts one command, or refuses it and says when to try again.
func (l *Limiter) Allow(who protocol.Identity) error {
	if l.perSecond == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.swept) >= sweepInterval {
		l.swept = now
		maps.DeleteFunc(l.buckets, func(_ protocol.Identity, b *rate.Limiter) bool { return b.TokensAt(now) >= float64(b.Burst()) })
	}
	bucket := l.buckets[who]
	if bucket == nil {
		limit := l.perSecond
		if who.Role.ManagesChannels() {
			limit *= backendFactor
		}
		bucket = rate.NewLimiter(rate.Limit(limit), int(math.Ceil(limit*burstSeconds)))
		l.buckets[who] = bucket
	}
	if bucket.AllowN(now, 1) {
		return nil
	}
	limit := float64(bucket.Limit())
	refusal := protocol.Errorf(protocol.CodeRateLimited, "more than %g commands a second", limit)
	refusal.RetryAfterMS = max(1, int64(math.Ceil((1-bucket.TokensAt(now))/limit*1000)))
	return refusal
}
