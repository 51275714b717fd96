package rediscache

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// callTimeout is the most that Redis can delay a call, and then only until the
	// link stops calling.
	callTimeout   = 250 * time.Millisecond
	probeInterval = time.Second
	// probeTimeout leaves time to find a new master.
	probeTimeout = 2 * time.Second
)

// Link is a way to Redis that stops calls after one fails, until a probe in the
// background succeeds. Each use of Redis has its own, so that one cannot stop another.
type Link struct {
	client redis.UniversalClient
	logger *slog.Logger
	isOpen atomic.Bool
	opened chan struct{} // capacity 1
	stop   context.CancelFunc
	prober sync.WaitGroup
}

// Dial returns a link. It does not need Redis to be up.
func Dial(config Config) (*Link, error) {
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	l := &Link{client: client, logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), opened: make(chan struct{}, 1)}
	var ctx context.Context
	ctx, l.stop = context.WithCancel(context.Background())
	l.prober.Go(func() { l.probeWhileOpen(ctx) })
	return l, nil
}

// Close ends the connections.
func (l *Link) Close() error {
	l.stop()
	l.prober.Wait()
	return l.client.Close()
}

// Ping asks Redis itself, even while calls are stopped.
func (l *Link) Ping(ctx context.Context) error { return l.client.Ping(ctx).Err() }

// Do reports whether call was made and succeeded.
func (l *Link) Do(ctx context.Context, call func(context.Context, redis.Cmdable) error) bool {
	if l.isOpen.Load() {
		return false
	}
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := call(limited, l.client)
	if err != nil && ctx.Err() == nil && !l.isOpen.Swap(true) {
		l.logger.Warn("Redis is failing, so it is left alone until it answers", "error", err)
		l.opened <- struct{}{}
	}
	return err == nil
}

func (l *Link) probeWhileOpen(ctx context.Context) {
	for {
		select {
		case <-l.opened:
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
			answered = l.client.Ping(limited).Err() == nil
			cancel()
		}
		l.logger.Info("Redis answers again")
		l.isOpen.Store(false)
	}
}
