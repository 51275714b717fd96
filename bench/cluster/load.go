package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
)

// load is every pair sending, each with one message in flight.
type load struct {
	// interval is the time between a sender's messages. They are due on a fixed schedule,
	// and timed from then even if the one before holds them up. With zero, each is due at
	// the ack of the one before.
	interval time.Duration
	began    time.Time

	// timing says that deliveries are being timed, and stopping that no more is to be sent.
	timing, stopping         atomic.Bool
	acked, refusals, resyncs atomic.Int64
	// deliveries is set once the load has ended.
	deliveries measure.Latencies
}

// underLoad calls during while the load runs, and then waits until every message that
// was sent has been received.
func (b *bench) underLoad(ctx context.Context, l *load, during func(context.Context) error) error {
	pairs, err := b.firstPairs(ctx, b.senders)
	if err != nil {
		return err
	}
	// A pair's sender and receiver are neighbours here, and so on different edges.
	conns, hangUp, err := b.dialAll(ctx, 2*len(pairs), func(i int) (string, int) {
		p := pairs[i/2]
		return []string{p.sender(), p.receiver()}[i%2], p.index + i%2
	})
	if err != nil {
		return err
	}
	receivers := make([]*receiver, len(pairs))
	var sending atomic.Int64
	sending.Store(int64(len(pairs)))
	l.began = time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for i, p := range pairs {
		receivers[i] = newReceiver(l, p, conns[2*i+1])
		group.Go(receivers[i].run)
		group.Go(func() error {
			defer sending.Add(-1)
			s := sender{load: l, pair: p, conn: conns[2*i]}
			return s.run(ctx, l.interval*time.Duration(i)/time.Duration(len(pairs)))
		})
	}
	group.Go(func() error {
		if err := during(ctx); err != nil {
			return err
		}
		l.stopping.Store(true)
		return awaitDeliveries(ctx, &sending, receivers)
	})
	if err := finish(ctx, group, hangUp); err != nil {
		return err
	}
	for _, r := range receivers {
		l.deliveries = append(l.deliveries, r.latencies...)
	}
	return nil
}

// errDelivered ends a load that went well.
var errDelivered = errors.New("every message was delivered")

// finish waits for the first error of a group whose context is ctx, and then ends its
// readers by hanging up.
func finish(ctx context.Context, group *errgroup.Group, hangUp func()) error {
	<-ctx.Done()
	hangUp()
	if err := group.Wait(); !errors.Is(err, errDelivered) {
		return err
	}
	return nil
}

func awaitDeliveries(ctx context.Context, sending *atomic.Int64, receivers []*receiver) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := process.Poll(ctx, func() (bool, error) { return sending.Load() == 0, nil }); err != nil {
		return fmt.Errorf("%d sends have no answer: %w", sending.Load(), err)
	}
	for _, r := range receivers {
		if err := process.Poll(ctx, func() (bool, error) { return r.received.Load() >= r.pair.sent, nil }); err != nil {
			return fmt.Errorf("%s: only %d of %d messages were delivered: %w", r.pair.channel, r.received.Load(), r.pair.sent, err)
		}
	}
	return errDelivered
}

// dialAll opens count connections, each as the user and to the edge that who gives.
func (b *bench) dialAll(ctx context.Context, count int, who func(i int) (user string, edge int)) (conns []*wire.Conn, hangUp func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	opened := make([]*wire.Conn, count)
	hangUp = func() {
		for _, conn := range opened {
			if conn != nil {
				conn.Close()
			}
		}
	}
	if err := command.Each(ctx, count, setupCalls, func(ctx context.Context, i int) (err error) {
		user, edge := who(i)
		opened[i], err = b.target.Dial(ctx, user, edge)
		return err
	}); err != nil {
		hangUp()
		return nil, nil, err
	}
	return opened, hangUp, nil
}

// retryAfter returns the delay that an error frame asks for, or its error if a retry
// cannot help.
func retryAfter(frame []byte) (time.Duration, error) {
	err := wire.Refusal(frame)
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Retryable() {
		return refusal.RetryAfter(), nil
	}
	return 0, err
}
