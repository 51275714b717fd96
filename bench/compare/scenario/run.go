//go:build linux

// Package scenario puts each load on a server, and measures what it does.
package scenario

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/compare/peer"
	"github.com/dunlin-im/dunlin/bench/compare/report"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
)

const (
	// rest follows the warm-up. It also follows the load, so that a late double is seen.
	rest = 300 * time.Millisecond
	// A generator that is busy for more than this share of a run may have been its limit.
	generatorLimit = 0.9
	// topRate is more messages a second than one core can send.
	topRate = 150_000
	// crypto/tls grows a buffer for each connection in a burst, and so allocates about this much.
	tlsBufferBytes = 64 << 10
	peerBatching   = 100 * time.Millisecond
)

// Run is one scenario on one server.
type Run struct {
	Scenario report.Scenario
	Peer     report.Peer
	report.Settings
	Binary      string
	ServerCores []int
	// Guess, if set, is the rate from which groups-max searches.
	Guess int
	// Progress gets a line for each of its trials.
	Progress io.Writer
}

// Measure does the run. An error of [peer.ErrNoTLS] means that it could not be tried.
func (r Run) Measure(ctx context.Context) (report.Figures, error) {
	return map[report.Scenario]func(context.Context) (report.Figures, error){
		report.GroupsMax: r.groupsMax, report.Groups: r.groups, report.Burst: r.burst, report.DM: r.dm,
		report.Channel: r.channel, report.Idle: r.idle, report.DMInBurst: r.dmInBurst, report.Reconnect: r.reconnect,
	}[r.Scenario](ctx)
}

func (r Run) duration() time.Duration { return time.Duration(r.Seconds) * time.Second }

func (r Run) driver() peer.Driver {
	// The floor batches as much as each scenario's figure allows, and syncs where the peers must.
	floors := map[report.Scenario]peer.Floor{
		report.GroupsMax: {Delay: peerBatching}, report.Burst: {Delay: 20 * time.Millisecond}, report.DM: {Sync: true},
	}
	return map[report.Peer]peer.Driver{
		report.Dunlin: &peer.Dunlin{}, report.Floor: floors[r.Scenario], report.NATS: &peer.NATS{}, report.WuKongIM: &peer.WuKongIM{},
		report.Centrifugo: &peer.Centrifugo{}, report.Centrifuge: &peer.Centrifugo{Batching: peerBatching},
	}[r.Peer]
}

// trial is a fresh server with all its users connected.
type trial struct {
	*load.Pool
	server  *peer.Server
	figures report.Figures
}

// try connects groups of these sizes, and calls use. Whatever use does, the order is checked.
func (r Run) try(ctx context.Context, sizes []int, use func(*trial) error) (report.Figures, error) {
	var t trial
	driver := r.driver()
	err := peer.Run(ctx, driver, peer.Options{Binary: r.Binary, Cores: r.ServerCores, TLS: r.TLS, Sizes: sizes}, func(server *peer.Server) (err error) {
		t.server = server
		config := load.Config{Protocol: driver, Address: server.Address, TLS: server.TLS, Sizes: sizes, TextBytes: r.TextBytes, ExpectedMessages: r.Seconds * topRate}
		if t.Pool, err = load.NewPool(config); err != nil {
			return err
		}
		if err = t.Connect(ctx); err == nil {
			err = use(&t)
		}
		if err == nil {
			err = t.Wait(ctx, rest)
		}
		return errors.Join(t.Ledger.CheckSenders(), err, t.Close())
	})
	return t.figures, err
}

// firsts returns the first member of each group.
func (t *trial) firsts() (firsts []*load.Conn) {
	for _, c := range t.Conns {
		if c.Group == len(firsts) {
			firsts = append(firsts, c)
		}
	}
	return firsts
}

// warm sends one message to each group.
func (t *trial) warm(ctx context.Context) error {
	for _, c := range t.firsts() {
		c.Send(t.Now())
	}
	if err := t.Drain(ctx); err != nil {
		return err
	}
	return t.Wait(ctx, rest)
}

// timeWarm is time, after warm.
func (t *trial) timeWarm(ctx context.Context, offer func() error) error {
	if err := t.warm(ctx); err != nil {
		return err
	}
	return t.time(ctx, offer)
}

// time fills in the figures, from the start of offer until all that it sent has arrived.
func (t *trial) time(ctx context.Context, offer func() error) error {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // the generator's own collector would add to latencies
	if t.TLS != nil {
		prepareHeap(tlsBufferBytes * len(t.Conns))
	}
	t.Counts = load.Counts{}
	cpuBefore, err := measure.CPUTime(t.server.PID)
	if err != nil {
		return err
	}
	start := t.Now()
	if err = offer(); err == nil {
		err = t.Drain(ctx)
	}
	elapsed := (t.Now() - start).Seconds()
	cpuAfter, cpuErr := measure.CPUTime(t.server.PID)
	memory, memoryErr := measure.Memory(t.server.PID)
	cpu, sends, deliveries := cpuAfter-cpuBefore, float64(t.Acks.Count), float64(t.Deliveries.Count)
	t.figures = report.Figures{
		Elapsed: elapsed, SendRate: sends / elapsed, DeliveryRate: deliveries / elapsed,
		Median: millis(t.Deliveries.Percentile(50)), P99: millis(t.Deliveries.Percentile(99)), AckP99: millis(t.Acks.Percentile(99)),
		CPUPerSend: per(float64(cpu.Microseconds()), sends), CPUPerDelivery: per(float64(cpu.Microseconds()), deliveries),
		DeliveriesPerRead: per(deliveries, float64(t.Reads)), Memory: float64(memory) / (1 << 20),
		ServerBusy: cpu.Seconds() / elapsed, GeneratorBusy: 1 - t.Idle.Seconds()/elapsed,
	}
	t.figures.Limited = t.figures.GeneratorBusy > generatorLimit
	return cmp.Or(err, cpuErr, memoryErr)
}

// prepareHeap leaves free memory whose pages the kernel has already supplied.
func prepareHeap(size int) {
	memory := make([]byte, size)
	for i := 0; i < size; i += os.Getpagesize() {
		memory[i] = 1
	}
	runtime.GC()
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func per(total, count float64) float64 {
	if count == 0 {
		return 0
	}
	return total / count
}
