package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// Broadcasts come in two lengths. What the longer adds to the links' bytes counts the
	// copies of the text, apart from the list of sessions and the links' own chatter.
	longTextParts          = 20
	broadcastsOfEachLength = 9
)

// audience is a large channel's connected members.
type audience struct {
	// pair numbers the channel's messages, and is not read back.
	pair
	size int
	// received counts deliveries, and frameBytes is the length of the last.
	received, frameBytes atomic.Int64
	// complete is told each time that every member has a message.
	complete chan struct{}
}

// fanOut measures what one message to a large channel costs the relay links.
func (b *bench) fanOut(ctx context.Context) error {
	a := &audience{pair: pair{channel: "everyone"}, size: b.members, complete: make(chan struct{}, 1)}
	users := target.Users(b.members)
	if err := b.createAudience(ctx, a, users); err != nil {
		return err
	}
	conns, hangUp, err := b.dialAll(ctx, len(users), func(i int) (string, int) { return users[i], i })
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, conn := range conns {
		group.Go(func() error { return a.listen(conn) })
	}
	group.Go(func() error {
		short, err := b.broadcast(ctx, a, 1)
		if err != nil {
			return err
		}
		long, err := b.broadcast(ctx, a, longTextParts)
		if err != nil {
			return err
		}
		b.report("fanout", "%.2f copies of a message to %d members cross each edge's link (target: 1)",
			float64(long.linkBytes-short.linkBytes)/float64(long.frameBytes-short.frameBytes), b.members)
		for _, cost := range []broadcastCost{short, long} {
			b.report("  bytes", "%d on a link, its list of sessions included, for a frame of %d; all had it in %s ms",
				cost.linkBytes, cost.frameBytes, measure.Millis(cost.took))
		}
		return errDelivered
	})
	return finish(ctx, group, hangUp)
}

func (b *bench) createAudience(ctx context.Context, a *audience, users []string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if _, err := b.admin.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: a.channel}); err != nil {
		return err
	}
	a.start, err = target.AddMembers(ctx, b.admin, a.channel, users)
	return err
}

// listen fails unless the member gets each message once and in order.
func (a *audience) listen(conn *wire.Conn) error {
	for n := uint64(1); ; {
		frame, err := conn.Next()
		if err != nil {
			return err
		}
		if !wire.Is(frame, protocol.TypeMessage) {
			continue
		}
		if err := a.check(n, wire.Number(wire.After(frame, `"seq":`))); err != nil {
			return err
		}
		n++
		a.frameBytes.Store(int64(len(frame)))
		if a.received.Add(1)%int64(a.size) == 0 {
			select {
			case a.complete <- struct{}{}:
			default: // a message that nobody waits for shows in the next one's seq
			}
		}
	}
}

// broadcastCost holds medians.
type broadcastCost struct {
	linkBytes, frameBytes int64
	took                  time.Duration
}

// broadcast sends messages of this many texts' length, each once all have the one before.
func (b *bench) broadcast(ctx context.Context, a *audience, parts int) (broadcastCost, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var (
		sizes []int64
		times measure.Latencies
	)
	for range broadcastsOfEachLength {
		a.sent++
		var text []byte
		for part := range parts {
			text = appendText(text, a.sent, time.Duration(part))
		}
		began, before := time.Now(), b.meter.sent.Load()
		sent, err := b.admin.Send(ctx, protocol.SendRequest{ChannelID: a.channel, Text: string(text)})
		if err == nil {
			err = a.check(a.sent, sent.Seq)
		}
		if err != nil {
			return broadcastCost{}, err
		}
		select {
		case <-a.complete:
		case <-ctx.Done():
			return broadcastCost{}, fmt.Errorf("message %d reached only %d members: %w", a.sent, a.received.Load()%int64(a.size), ctx.Err())
		}
		sizes, times = append(sizes, b.meter.sent.Load()-before), append(times, time.Since(began))
	}
	slices.Sort(sizes)
	links := int64(min(len(b.target.Edges), a.size))
	return broadcastCost{sizes[len(sizes)/2] / links, a.frameBytes.Load(), times.Percentile(50)}, nil
}
