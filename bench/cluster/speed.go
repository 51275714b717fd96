package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
)

// latencyWarmUp is enough for a load at a fixed rate to settle.
const latencyWarmUp = 5 * time.Second

// observation is what a load did to the cluster.
type observation struct {
	window
	before, after counters
	// lags is how far history was behind at the end of each quarter, in the worst shard.
	lags []string
	// catchUp is how long history then needed, once the load had ended.
	catchUp time.Duration
}

// observe runs a load, and measures it after a warm-up.
func (b *bench) observe(ctx context.Context, l *load, warmUp time.Duration) (o observation, err error) {
	session, err := b.openCassandra()
	if err != nil {
		return o, err
	}
	defer session.Close()
	err = b.underLoad(ctx, l, func(ctx context.Context) (err error) {
		if err := command.Sleep(ctx, warmUp); err != nil {
			return err
		}
		if o.before, err = readCounters(ctx, session); err != nil {
			return err
		}
		l.timing.Store(true)
		o.window, err = b.measureWindow(ctx, &l.acked, func(ctx context.Context) error {
			lag, err := b.worstLag(ctx)
			o.lags = append(o.lags, fmt.Sprint(lag))
			return err
		})
		if err == nil {
			o.after, err = readCounters(ctx, session)
		}
		return err
	})
	if err != nil {
		return o, err
	}
	if o.messages == 0 {
		return o, errors.New("no send was acknowledged")
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	ended := time.Now()
	err = b.target.AwaitHistory(ctx)
	o.catchUp = time.Since(ended)
	return o, err
}

func (b *bench) worstLag(ctx context.Context) (ms int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	status, err := b.admin.Status(ctx)
	for _, shard := range status.Shards {
		ms = max(ms, shard.LagMS)
	}
	return ms, err
}

func (b *bench) reportObservation(l *load, o observation) {
	b.reportWindow(o.window)
	b.report("  history", "at most %s ms behind, by quarter; caught up %.1f s after the load", strings.Join(o.lags, ", "), o.catchUp.Seconds())
	b.report("  Cassandra", "%.3f requests a message", float64(o.after.requests-o.before.requests)/float64(o.messages))
	b.report("  written", "%s", perMessage(o.before.writes, o.after.writes, o.messages))
	b.report("  read", "%s", perMessage(o.before.reads, o.after.reads, o.messages))
	b.report("  trouble", "%d refused sends, %d syncs after a gap or resync", l.refusals.Load(), l.resyncs.Load())
}

// peak measures senders that each send again as soon as they have an ack.
func (b *bench) peak(ctx context.Context) error {
	l := new(load)
	o, err := b.observe(ctx, l, b.warmUp)
	if err != nil {
		return err
	}
	b.peakRate = o.rate()
	b.report("peak", "%.0f acknowledged sends a second from %d senders; delivery %s", o.rate(), b.senders, describe(l.deliveries))
	if b.baselineRate > 0 {
		b.report("  ratio", "%.2f times the baseline (target: at least 3)", b.peakRate/b.baselineRate)
	}
	b.reportObservation(l, o)
	return nil
}

// latency measures delivery from one edge to another at a fixed rate.
func (b *bench) latency(ctx context.Context) error {
	rate := b.rate
	if rate == 0 {
		rate = b.peakRate / 2
	}
	warmUp := b.warmUp
	if b.peakRate > 0 {
		warmUp = min(warmUp, latencyWarmUp)
	}
	l := &load{interval: time.Duration(float64(b.senders) / rate * float64(time.Second))}
	o, err := b.observe(ctx, l, warmUp)
	if err != nil {
		return err
	}
	b.report("latency", "%s edge to edge, at %.0f of %.0f sends a second (target: p99 under 200 ms)", describe(l.deliveries), o.rate(), rate)
	b.reportObservation(l, o)
	return nil
}

func describe(l measure.Latencies) string {
	return fmt.Sprintf("p50 %s ms, p99 %s ms, worst %s ms",
		measure.Millis(l.Percentile(50)), measure.Millis(l.Percentile(99)), measure.Millis(l.Percentile(100)))
}
