package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	// stallPairs channels are enough to reach nearly every shard.
	stallPairs = 128
	stallPause = 100 * time.Millisecond
	// stallWatch is how long sends are watched after a fault, or after its end. It covers
	// gossip's verdict, which moves shards again.
	stallWatch = 12 * time.Second
)

// stallWatcher times the sends of devices that use the SDK, as apps do.
type stallWatcher struct {
	acked []atomic.Uint64 // by pair
	// longest is the longest wait for an ack since it was last taken.
	longest  atomic.Int64
	stopping atomic.Bool
}

// stall measures the longest that any send waits when a core of its region fails.
func (b *bench) stall(ctx context.Context) error {
	pairs, err := b.firstPairs(ctx, stallPairs)
	if err != nil {
		return err
	}
	w := &stallWatcher{acked: make([]atomic.Uint64, len(pairs))}
	group, ctx := errgroup.WithContext(ctx)
	for _, p := range pairs {
		group.Go(func() error { return b.converse(ctx, w, p) })
	}
	group.Go(func() error {
		defer w.stopping.Store(true)
		if _, err := w.watch(ctx, 0); err != nil {
			return err
		}
		kill := func(core *target.Node) error { return core.Kill() }
		pause := func(core *target.Node) error { return core.Pause() }
		resume := func(_ context.Context, core *target.Node) error { return core.Resume() }
		if err := b.timeFault(ctx, w, "kill -9", kill, b.target.Revive); err != nil {
			return err
		}
		return b.timeFault(ctx, w, "SIGSTOP", pause, resume)
	})
	return group.Wait()
}

// timeFault takes the home region's cores in turn.
func (b *bench) timeFault(ctx context.Context, w *stallWatcher, name string, cause func(*target.Node) error, cure func(context.Context, *target.Node) error) error {
	var down, back []string
	cores := b.target.CoresOf(b.target.Regions[0])
	for i := range b.stalls {
		core := cores[i%len(cores)]
		if err := cause(core); err != nil {
			return err
		}
		longest, err := w.watch(ctx, stallWatch)
		if err := errors.Join(err, cure(ctx, core)); err != nil {
			return err
		}
		down = append(down, fmt.Sprintf("%.2f", longest.Seconds()))
		if longest, err = w.watch(ctx, stallWatch); err != nil {
			return err
		}
		back = append(back, fmt.Sprintf("%.2f", longest.Seconds()))
	}
	b.report(name, "the longest send took %s s (target: 5 s); %s s as the core came back", strings.Join(down, ", "), strings.Join(back, ", "))
	return nil
}

// watch waits for d and then for one more ack in every channel, and returns the longest
// wait since the last call.
func (w *stallWatcher) watch(ctx context.Context, d time.Duration) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, d+stepTimeout)
	defer cancel()
	if err := command.Sleep(ctx, d); err != nil {
		return 0, err
	}
	before := make([]uint64, len(w.acked))
	for i := range before {
		before[i] = w.acked[i].Load()
	}
	for i := range before {
		if err := process.Poll(ctx, func() (bool, error) { return w.acked[i].Load() > before[i], nil }); err != nil {
			return 0, fmt.Errorf("the sends of pair %d did not resume: %w", i, err)
		}
	}
	return time.Duration(w.longest.Swap(0)), nil
}

func (w *stallWatcher) record(p *pair, took time.Duration) {
	for {
		if longest := w.longest.Load(); int64(took) <= longest || w.longest.CompareAndSwap(longest, int64(took)) {
			break
		}
	}
	w.acked[p.index].Add(1)
}

// converse sends until the watcher stops, and then checks what the receiver got.
func (b *bench) converse(ctx context.Context, w *stallWatcher, p *pair) error {
	var conns []*dunlin.Conn
	for i, user := range []string{p.sender(), p.receiver()} {
		conn, err := b.connect(ctx, user, p.index+i)
		if err != nil {
			return err
		}
		defer conn.Close()
		conns = append(conns, conn)
	}
	next := p.sent + 1
	for !w.stopping.Load() {
		began := time.Now()
		sent, err := conns[0].Send(ctx, protocol.SendRequest{ChannelID: p.channel, Text: string(appendText(nil, p.sent+1, 0))})
		if err != nil {
			return fmt.Errorf("send to %s: %w", p.channel, err)
		}
		w.record(p, time.Since(began))
		p.sent++
		if err := errors.Join(p.check(p.sent, sent.Seq), command.Sleep(ctx, stallPause)); err != nil {
			return err
		}
	}
	return p.receiveFrom(ctx, conns[1], next)
}

func (b *bench) connect(ctx context.Context, user string, edge int) (*dunlin.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	client, err := b.target.Client(user, protocol.RoleMember, edge)
	if err != nil {
		return nil, err
	}
	return client.Connect(ctx, dunlin.Options{Transport: dunlin.WebSocket})
}

func (p *pair) receiveFrom(ctx context.Context, conn *dunlin.Conn, next uint64) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for next <= p.sent {
		update, err := conn.Next(ctx)
		if err != nil {
			return fmt.Errorf("%s: message %d of %d was not delivered: %w", p.channel, next, p.sent, err)
		}
		if event, ok := update.(dunlin.Event); ok {
			n, _ := parseText([]byte(event.Text))
			if err := errors.Join(p.check(n, event.Seq), p.check(next, event.Seq)); err != nil {
				return err
			}
			next++
		}
	}
	return nil
}
