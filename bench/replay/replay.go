package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// replay is one run of a log against one server.
type replay struct {
	settings
	log    *chatLog
	server *server
	// backend holds the server role.
	backend *dunlin.Client
	out     io.Writer
	began   time.Time
	// starts gives each channel's seq before its first line. It is fixed before any is sent.
	starts map[*logChannel]uint64
	tally  tally

	killing sync.Mutex // held from a kill until the server is back
	killed  atomic.Int64
}

func replayLog(ctx context.Context, log *chatLog, s settings, out io.Writer) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	server, err := newServer(s.binary, fail)
	if err != nil {
		return err
	}
	defer server.remove()
	r := &replay{settings: s, log: log, server: server, out: out, starts: map[*logChannel]uint64{}}
	if r.backend, err = server.client("replay-backend", protocol.RoleServer); err != nil {
		return err
	}
	if err = r.run(ctx); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (r *replay) run(ctx context.Context) error {
	if err := r.step(ctx, r.server.start); err != nil {
		return err
	}
	for _, channel := range r.log.channels {
		if err := r.step(ctx, func(ctx context.Context) error { return r.create(ctx, channel) }); err != nil {
			return fmt.Errorf("create channel %q: %w", channel.name, err)
		}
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
	fmt.Fprintf(r.out, "ok: %d histories and %d listening devices equal the log byte for byte\n",
		len(r.log.channels), len(r.log.channels)*len(transports()))
	return nil
}

// step bounds one wait, so that a hang becomes a failure.
func (r *replay) step(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	return do(ctx)
}

func (r *replay) eachChannel(ctx context.Context, do func(context.Context, *logChannel) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.parallel)
	for _, channel := range r.log.channels {
		group.Go(func() error {
			if err := do(ctx, channel); err != nil {
				return fmt.Errorf("channel %q: %w", channel.name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// create makes a channel of its authors and its listener.
func (r *replay) create(ctx context.Context, channel *logChannel) error {
	request := protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: channel.id, Members: []string{listenerOf(channel)}}
	if _, err := r.backend.CreateChannel(ctx, request); err != nil {
		return err
	}
	var authors []string
	for _, line := range channel.lines {
		authors = append(authors, line.user)
	}
	slices.Sort(authors)
	for users := range slices.Chunk(slices.Compact(authors), protocol.MaxUsersPerRequest) {
		added, err := r.backend.AddMembers(ctx, channel.id, users...)
		if err != nil {
			return err
		}
		r.starts[channel] = added.Seq
	}
	return nil
}

// killIfDue kills and restarts the server at even steps of progress. One sender
// does it, while the others' messages are in flight.
func (r *replay) killIfDue(ctx context.Context, acked int64) error {
	kills, total := int64(r.kills), int64(r.log.messages)
	due := func(acked int64) int64 { return min(acked*(kills+1)/total, kills) }
	for range due(acked) - due(acked-1) {
		if err := r.step(ctx, r.restart); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) restart(ctx context.Context) error {
	r.killing.Lock()
	defer r.killing.Unlock()
	killedAt, acked := time.Now(), r.tally.acked.Load()
	r.server.kill()
	if err := r.server.start(ctx); err != nil {
		return err
	}
	fmt.Fprintf(r.out, "kill %d:      at %.1f s, after %d messages; ready again in %.2f s\n",
		r.killed.Add(1), killedAt.Sub(r.began).Seconds(), acked, time.Since(killedAt).Seconds())
	return nil
}

func (r *replay) checkHistory(ctx context.Context, channel *logChannel) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	var history []protocol.Message
	for message, err := range r.backend.Messages(ctx, channel.id, dunlin.MessageQuery{Page: dunlin.Page{Limit: protocol.MaxPageItems}}) {
		if err != nil {
			return fmt.Errorf("read history: %w", err)
		}
		history = append(history, message)
	}
	slices.Reverse(history)
	if err := compare(channel.lines, history, r.starts[channel]); err != nil {
		return fmt.Errorf("history: %w", err)
	}
	return nil
}
