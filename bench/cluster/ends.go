package main

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/protocol"
)

// sender is the sending end of a pair under load.
type sender struct {
	load  *load
	pair  *pair
	conn  *wire.Conn
	frame []byte
}

func (s *sender) run(ctx context.Context, due time.Duration) error {
	for l := s.load; !l.stopping.Load(); due += l.interval {
		now := time.Since(l.began)
		if l.interval == 0 {
			due = now
		}
		if err := command.Sleep(ctx, due-now); err != nil {
			return err
		}
		if err := s.send(ctx, s.pair.sent+1, due); err != nil {
			return fmt.Errorf("send to %s: %w", s.pair.channel, err)
		}
		s.pair.sent++
		l.acked.Add(1)
	}
	return nil
}

// send returns once message n is acknowledged. The number is its frame's id too.
func (s *sender) send(ctx context.Context, n uint64, due time.Duration) error {
	frame := strconv.AppendUint(append(s.frame[:0], `{"type":"send","id":`...), n, 10)
	frame = append(append(frame, `,"channel_id":"`...), s.pair.channel...)
	frame = strconv.AppendUint(append(frame, `","idempotency_key":"key-of-message-`...), n, 10)
	s.frame = append(appendText(append(frame, `","text":"`...), n, due), "\"}\n"...)
	if err := s.conn.Write(s.frame); err != nil {
		return err
	}
	for {
		answer, err := s.conn.Next()
		switch {
		case err != nil:
			return err
		case wire.Is(answer, protocol.TypeAck):
			id := wire.Number(wire.After(answer, `"id":`))
			if err := s.pair.check(id, wire.Number(wire.After(answer, `"seq":`))); err != nil || id == n {
				return err
			}
		case wire.Is(answer, protocol.TypeError):
			s.load.refusals.Add(1)
			delay, err := retryAfter(answer)
			if err == nil {
				err = command.Sleep(ctx, delay)
			}
			if err == nil {
				err = s.conn.Write(s.frame)
			}
			if err != nil {
				return err
			}
		}
	}
}

// receiver is the receiving end of a pair under load. It does the least that the
// protocol asks: it drops repeats, and syncs after a gap or a resync.
type receiver struct {
	load *load
	pair *pair
	conn *wire.Conn
	// received is the last message with none missing before it, and highest the last seen.
	received  atomic.Uint64
	highest   uint64
	latencies measure.Latencies
	// syncing says that a sync has no answer yet, and doubt that another must follow.
	syncing, doubt bool
}

func newReceiver(l *load, p *pair, conn *wire.Conn) *receiver {
	r := &receiver{load: l, pair: p, conn: conn}
	r.received.Store(p.sent)
	return r
}

// run returns only with an error, as when its connection is closed.
func (r *receiver) run() error {
	for {
		frame, err := r.conn.Next()
		if err == nil {
			err = r.take(frame)
		}
		if err == nil && !r.syncing && (r.doubt || r.highest > r.received.Load()) {
			r.syncing, r.doubt = true, false
			r.load.resyncs.Add(1)
			err = r.conn.Send(&protocol.SyncFrame{
				Header: protocol.Header{Type: protocol.TypeSync}, Partial: true,
				Cursors: map[string]uint64{r.pair.channel: r.pair.start + r.received.Load()},
			})
		}
		if err != nil {
			return fmt.Errorf("receive from %s: %w", r.pair.channel, err)
		}
	}
}

func (r *receiver) take(frame []byte) error {
	switch {
	case wire.Is(frame, protocol.TypeMessage):
		n, due := parseText(wire.After(frame, `"text":"`))
		if r.highest = max(r.highest, n); r.received.CompareAndSwap(n-1, n) && r.load.timing.Load() {
			r.latencies = append(r.latencies, time.Since(r.load.began)-due)
		}
		return r.pair.check(n, wire.Number(wire.After(frame, `"seq":`)))
	case wire.Is(frame, protocol.TypeResync):
		r.doubt = true
	case wire.Is(frame, protocol.TypeSynced):
		r.syncing, r.doubt = false, r.doubt || wire.HasMore(frame) || wire.After(frame, `"missing_regions":`) != nil
	case wire.Is(frame, protocol.TypeError):
		r.syncing, r.doubt = false, true
		delay, err := retryAfter(frame)
		time.Sleep(delay)
		return err
	}
	return nil
}
