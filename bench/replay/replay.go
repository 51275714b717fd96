package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// takeoverTime is how long a killed core stays down, if another can take its shards.
const takeoverTime = 4 * time.Second

// replay is one run of a log against one deployment.
type replay struct {
	settings
	log    *chatLog
	target *target.Target
	// backend holds the server role.
	backend *dunlin.Client
	out     io.Writer
	began   time.Time
	// starts gives each channel's seq before its first line, by index. It is fixed before any is sent.
	starts []uint64
	// sent gives each channel's lines so far, by index. Each belongs to whoever has the channel.
	sent    [][]sentLine
	threads atomic.Int64
	tally   tally

	killing sync.Mutex // held from a kill until the server is back
	killed  atomic.Int64
}

func replayLog(ctx context.Context, log *chatLog, s settings, out io.Writer) error {
	return target.Run(ctx, s.options, func(ctx context.Context, t *target.Target) (err error) {
		r := &replay{settings: s, log: log, target: t, out: out, starts: make([]uint64, len(log.channels)), tally: tally{byEdge: map[string]int{}}}
		r.sent = make([][]sentLine, len(log.channels))
		if r.backend, err = t.Client("replay-backend", protocol.RoleServer, 0); err != nil {
			return err
		}
		return r.run(ctx)
	})
}

func (r *replay) run(ctx context.Context) error {
	if err := r.eachChannel(ctx, r.create); err != nil {
		return err
	}
	r.began = time.Now()
	if err := r.eachChannel(ctx, r.play); err != nil {
		return err
	}
	took := time.Since(r.began)
	if err := r.eachChannel(ctx, r.checkHistory); err != nil {
		return err
	}
	r.tally.print(r.out)
	fmt.Fprintf(r.out, "kills:       %d\n", r.killed.Load())
	fmt.Fprintf(r.out, "time:        %.1f s, %.0f messages a second, outages included\n", took.Seconds(), float64(r.log.messages)/took.Seconds())
	fmt.Fprintf(r.out, "ok: %d histories, %d threads and %d listening devices equal the log byte for byte\n",
		len(r.log.channels), r.threads.Load(), len(r.log.channels)*len(transports()))
	return nil
}

// step bounds one wait, so that a hang becomes a failure.
func (r *replay) step(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	return do(ctx)
}

func (r *replay) eachChannel(ctx context.Context, do func(context.Context, *logChannel) error) error {
	return command.Each(ctx, len(r.log.channels), r.parallel, func(ctx context.Context, i int) error {
		if err := do(ctx, r.log.channels[i]); err != nil {
			return fmt.Errorf("channel %q: %w", r.log.channels[i].name, err)
		}
		return nil
	})
}

// create makes a channel of its authors and its listener. Channels take the regions in turn.
func (r *replay) create(ctx context.Context, channel *logChannel) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	region := r.target.Regions[channel.index%len(r.target.Regions)]
	created, err := r.backend.CreateChannel(ctx, protocol.CreateChannelRequest{
		Kind: protocol.KindPrivate, ID: channel.id, Region: region, Members: []string{listenerOf(channel)},
	})
	if err != nil {
		return fmt.Errorf("create: %w", err)
	}
	if created.Region != region {
		return fmt.Errorf("it was created in the region %q, not %q", created.Region, region)
	}
	var authors []string
	for _, line := range channel.lines {
		authors = append(authors, line.user)
	}
	slices.Sort(authors)
	if r.starts[channel.index], err = target.AddMembers(ctx, r.backend, channel.id, slices.Compact(authors)); err != nil {
		return fmt.Errorf("add the authors: %w", err)
	}
	return nil
}

// killIfDue kills and restarts a core at even steps of progress. One sender
// does it, while the others' messages are in flight.
func (r *replay) killIfDue(ctx context.Context, acked int64) error {
	kills, total := int64(r.kills), int64(r.log.messages)
	due := func(acked int64) int64 { return min(acked*(kills+1)/total, kills) }
	for range due(acked) - due(acked-1) {
		if err := r.restart(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) restart(ctx context.Context) error {
	r.killing.Lock()
	defer r.killing.Unlock()
	killedAt, acked := time.Now(), r.tally.acked.Load()
	core := r.target.Cores[int(r.killed.Load())%len(r.target.Cores)]
	if err := core.Kill(); err != nil {
		return err
	}
	if len(r.target.CoresOf(core.Region)) > 1 {
		if err := command.Sleep(ctx, takeoverTime); err != nil {
			return err
		}
	}
	if err := r.target.Revive(ctx, core); err != nil {
		return err
	}
	fmt.Fprintf(r.out, "kill %d:      %s at %.1f s, after %d messages; ready again in %.2f s\n",
		r.killed.Add(1), core.Name, killedAt.Sub(r.began).Seconds(), acked, time.Since(killedAt).Seconds())
	return nil
}
