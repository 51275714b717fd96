package dunlin

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

const firstBackoff = 200 * time.Millisecond

// backoff spaces retries ever wider, and at random, so that clients that failed
// together do not return together.
type backoff struct {
	limit   time.Duration
	ceiling time.Duration
}

// after returns the wait that follows err: the delay that the server asked for,
// if any, and between a quarter and all of a ceiling that doubles.
func (b *backoff) after(err error) time.Duration {
	b.ceiling = min(max(2*b.ceiling, firstBackoff), b.limit)
	wait := b.ceiling - rand.N(b.ceiling*3/4+1)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		wait += refusal.RetryAfter()
	}
	return wait
}

// before is after, unless the retry goes to another edge, which has asked for no delay.
func (b *backoff) before(err error, elsewhere bool) time.Duration {
	if elsewhere {
		err = nil
	}
	return b.after(err)
}

func (b *backoff) reset() { b.ceiling = 0 }

// sleep waits for d, or until it is rung. It reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration, early bell) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-early:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// bell wakes one goroutine. Rings that it has not yet heard merge into one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// broadcast wakes every goroutine that waits for a change. Its owner's mutex
// guards it.
type broadcast struct{ changed chan struct{} }

func (b *broadcast) next() <-chan struct{} {
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

func (b *broadcast) notify() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// earliest returns the earlier of two times, where zero means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
