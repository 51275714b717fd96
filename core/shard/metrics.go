package shard

import (
	"context"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/internal/telemetry"
)

// commitMetrics are shared by a core's shards, which add to them once for a commit.
type commitMetrics struct {
	seconds, commands       telemetry.Histogram
	bytes, messages, waited telemetry.Counter
	takeovers               telemetry.Counter
}

func newCommitMetrics(n *telemetry.Node) commitMetrics {
	return commitMetrics{
		seconds:   n.Histogram("commit_duration_seconds", "How long a write to the journal took to be durable, with its retries.", telemetry.Latencies()),
		commands:  n.Histogram("commit_commands", "The commands that shared a commit.", []float64{1, 2, 4, 8, 16, 32, 64, 128, 256, 1024}),
		bytes:     n.Counter("commit_bytes_total", "Bytes written to the journal."),
		messages:  n.Counter("messages_total", "New messages committed."),
		waited:    n.Counter("message_wait_seconds_total", "The time that those took from reaching their shard to being durable."),
		takeovers: n.Counter("shard_takeovers_total", "Shards that this core began to serve."),
	}
}

func (m *commitMetrics) wrote(b *batch, bytes int, began time.Time) {
	m.seconds.Since(began)
	m.commands.Observe(float64(len(b.replies)))
	m.bytes.Add(float64(bytes))
}

func (m *commitMetrics) committed(waits tally) {
	if waits.messages > 0 {
		m.messages.Add(float64(waits.messages))
		m.waited.Add(float64(waits.microseconds) / 1e6)
	}
}

// Measure adds the gauges of a core's shards.
func (set *Set) Measure() {
	n := set.Telemetry
	n.Gauge("shards", "The shards of this core's region.", func() float64 { return float64(set.Count()) })
	n.Gauge("shards_served", "The shards that this core serves.", func() float64 { return float64(len(set.Served())) })
	n.Gauge("journal_commits", "Commits in those shards' journals, which leave once they are projected.", func() (commits float64) {
		for _, status := range set.Status() {
			commits += float64(status.LagCommits)
		}
		return commits
	})
	n.Gauge("journal_bytes", "About the size of those commits.", func() (bytes float64) {
		for s := range set.serving {
			bytes += float64(s.projector.bytes.Load())
		}
		return bytes
	})
	n.Gauge("projection_lag_seconds", "The age of the oldest of those commits.", func() (lag float64) {
		for _, status := range set.Status() {
			lag = max(lag, float64(status.LagMS)/1e3)
		}
		return lag
	})
	n.Gauge("channels_loaded", "Channels that are in memory.", func() (channels float64) {
		for s := range set.serving {
			channels += float64(s.loaded.Load())
		}
		return channels
	})
}

func (set *Set) serving(yield func(*shard) bool) {
	for _, number := range set.Served() {
		if !yield(set.shards[number].Load()) {
			return
		}
	}
}

// Consumer returns a follower whose lag is measured: the age of the commit that it last
// read, until it waits for another. It must read from one goroutine.
func (set *Set) Consumer(name string, follow func(context.Context, *Feed)) func(context.Context, *Feed) {
	var feeds sync.Map // keys only
	set.Telemetry.Lag(name, func() (lag time.Duration) {
		for feed := range feeds.Range {
			if handling := feed.(*Feed).handling.Load(); handling != 0 {
				lag = max(lag, set.Now().Sub(time.UnixMicro(handling)))
			}
		}
		return lag
	})
	return func(ctx context.Context, feed *Feed) {
		feeds.Store(feed, nil)
		defer feeds.Delete(feed)
		follow(ctx, feed)
	}
}
