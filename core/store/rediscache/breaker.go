package rediscache

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// callTimeout is the most that Redis can delay a call, and then only until the
	// breaker opens.
	callTimeout   = 250 * time.Millisecond
	probeInterval = time.Second
	// probeTimeout leaves time to find a new master.
	probeTimeout = 2 * time.Second
)

// breaker stops calls to Redis after one fails, until a probe in the background succeeds.
type breaker struct {
	client redis.UniversalClient
	logger *slog.Logger
	isOpen atomic.Bool
	opened chan struct{} // capacity 1
	stop   context.CancelFunc
	prober sync.WaitGroup
}

func newBreaker(client redis.UniversalClient, logger *slog.Logger) *breaker {
	b := &breaker{client: client, logger: logger, opened: make(chan struct{}, 1)}
	var ctx context.Context
	ctx, b.stop = context.WithCancel(context.Background())
	b.prober.Go(func() { b.probeWhileOpen(ctx) })
	return b
}

func (b *breaker) close() error {
	b.stop()
	b.prober.Wait()
	return b.client.Close()
}

// do reports whether call was made and succeeded.
func (b *breaker) do(ctx context.Context, call func(context.Context, redis.Cmdable) error) bool {
	if b.isOpen.Load() {
		return false
	}
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := call(limited, b.client)
	if err != nil && ctx.Err() == nil && !b.isOpen.Swap(true) {
		b.logger.Warn("Redis is failing, so reads go to the store", "error", err)
		b.opened <- struct{}{}
	}
	return err == nil
}

func (b *breaker) probeWhileOpen(ctx context.Context) {
	for {
		select {
		case <-b.opened:
		case <-ctx.Done():
			return
		}
		for answered := false; !answered; {
			select {
			case <-time.After(probeInterval):
			case <-ctx.Done():
				return
			}
			limited, cancel := context.WithTimeout(ctx, probeTimeout)
			answered = b.client.Ping(limited).Err() == nil
			cancel()
		}
		b.logger.Info("Redis answers again")
		b.isOpen.Store(false)
	}
}
