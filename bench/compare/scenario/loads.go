//go:build linux

package scenario

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/compare/peer"
	"github.com/dunlin-im/dunlin/bench/compare/report"
)

const (
	crowd       = 10_000
	groupUsers  = 5_000
	channelRate = 2
	burstLength = 200
	pairs       = 1_000
	// historySamples of the pairs have their history read back.
	historySamples = 20
	maxHistoryLag  = 3 * time.Second
	// The DMs beside a burst are several, so that they fall on several shards.
	pairsInBurst, rateInBurst = 16, 200
	missedMessages            = 10
)

// MaxGroupSize leaves every scenario one group at least.
const MaxGroupSize = groupUsers

func groupsOf(size, count int) []int { return slices.Repeat([]int{size}, count) }

// schedule sends from random users at a fixed rate. Latency counts from when a message was
// due, so a stall on either side is not hidden.
type schedule struct {
	pool              *load.Pool
	senders           []*load.Conn
	random            *rand.Rand
	start             time.Duration
	rate, total, sent int
}

func (r Run) schedule(t *trial, senders []*load.Conn, rate int) *schedule {
	return &schedule{pool: t.Pool, senders: senders, random: rand.New(rand.NewPCG(1, 2)), start: t.Now(), rate: rate, total: rate * r.Seconds}
}

func (s *schedule) step() (done bool) {
	for now := s.pool.Now(); s.sent < s.total; s.sent++ {
		due := s.start + time.Duration(s.sent)*time.Second/time.Duration(s.rate)
		if due > now {
			return false
		}
		s.senders[s.random.IntN(len(s.senders))].Send(due)
	}
	return true
}

func (r Run) steady(ctx context.Context, sizes []int, rate int) (report.Figures, error) {
	return r.try(ctx, sizes, func(t *trial) error {
		return t.timeWarm(ctx, func() error { return t.Run(ctx, r.duration(), r.schedule(t, t.Conns, rate).step) })
	})
}

func (r Run) groups(ctx context.Context) (report.Figures, error) {
	return r.steady(ctx, groupsOf(r.GroupSize, groupUsers/r.GroupSize), r.Rate)
}

func (r Run) channel(ctx context.Context) (report.Figures, error) {
	return r.steady(ctx, []int{crowd}, channelRate)
}

func (r Run) idle(ctx context.Context) (report.Figures, error) {
	return r.try(ctx, groupsOf(r.GroupSize, crowd/r.GroupSize), func(t *trial) error {
		return t.time(ctx, func() error { return t.Wait(ctx, r.duration()) })
	})
}

func (t *trial) sendMany(from *load.Conn, count int) {
	for range count {
		from.Send(t.Now())
	}
}

func (r Run) burst(ctx context.Context) (report.Figures, error) {
	return r.try(ctx, []int{crowd}, func(t *trial) error {
		t.Favour(t.Conns[0])
		return t.timeWarm(ctx, func() error {
			t.sendMany(t.Conns[0], burstLength)
			return nil
		})
	})
}

// dm has one of each pair keep one send in flight.
func (r Run) dm(ctx context.Context) (report.Figures, error) {
	return r.try(ctx, groupsOf(2, pairs), func(t *trial) error {
		err := t.timeWarm(ctx, func() error {
			t.OnAck = func(c *load.Conn) { c.Send(t.Now()) }
			defer func() { t.OnAck = nil }()
			for _, c := range t.firsts() {
				t.OnAck(c)
			}
			return t.Wait(ctx, r.duration())
		})
		if dunlin, ok := t.Protocol.(*peer.Dunlin); ok && err == nil {
			return t.checkHistory(ctx, dunlin)
		}
		return err
	})
}

func (t *trial) checkHistory(ctx context.Context, dunlin *peer.Dunlin) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	start := t.Now()
	if err := dunlin.AwaitHistory(ctx); err != nil {
		return err
	}
	lag := t.Now() - start
	if t.figures.HistoryLag = millis(lag); lag > maxHistoryLag {
		return fmt.Errorf("history did not keep up: it needed %v after the last delivery", lag.Round(time.Millisecond))
	}
	for _, user := range rand.Perm(len(t.Conns))[:historySamples] {
		if err := dunlin.CheckHistory(ctx, t.Pool, t.Conns[user]); err != nil {
			return err
		}
	}
	return nil
}

// dmInBurst starts each burst as the last one ends, and gives the latencies of the DMs alone.
func (r Run) dmInBurst(ctx context.Context) (report.Figures, error) {
	return r.try(ctx, append([]int{crowd}, groupsOf(2, pairsInBurst)...), func(t *trial) error {
		if err := t.warm(ctx); err != nil {
			return err
		}
		var latencies load.Histogram
		inPairs := t.Conns[crowd:]
		for _, c := range inPairs {
			t.Favour(c)
			c.Latencies = &latencies
		}
		err := t.time(ctx, func() error {
			dms, bursts := r.schedule(t, inPairs, rateInBurst), int64(0)
			return t.Run(ctx, r.duration(), func() bool {
				if t.Deliveries.Count == bursts*burstLength*crowd {
					t.sendMany(t.Conns[0], burstLength)
					bursts++
				}
				return dms.step()
			})
		})
		// However busy the generator is, it reads the DMs at once.
		t.figures.Median, t.figures.P99, t.figures.Limited = millis(latencies.Percentile(50)), millis(latencies.Percentile(99)), false
		return err
	})
}

// reconnect gives each group one more member, who stays and writes while the others are away.
func (r Run) reconnect(ctx context.Context) (report.Figures, error) {
	size := r.GroupSize + 1
	return r.try(ctx, groupsOf(size, crowd/r.GroupSize), func(t *trial) error {
		if err := t.warm(ctx); err != nil {
			return err
		}
		away := slices.DeleteFunc(slices.Clone(t.Conns), func(c *load.Conn) bool { return c.User%size == 0 })
		for _, c := range away {
			c.Drop()
		}
		for _, c := range t.firsts() {
			t.sendMany(c, missedMessages)
		}
		if err := t.Run(ctx, 0, t.Acked); err != nil {
			return err
		}
		// By then the messages have left the server's memory of recent commits.
		if err := t.Wait(ctx, time.Second); err != nil {
			return err
		}
		err := t.time(ctx, func() error {
			for _, c := range away {
				c.Dial()
			}
			return t.Run(ctx, 0, t.Connected)
		})
		t.figures.Median, t.figures.P99 = 0, 0 // they count the time away
		return err
	})
}
