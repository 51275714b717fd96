package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/compare/order"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	textBytes = 200
	sendEvery = 100 * time.Millisecond
	// startEvery spreads the handshakes, so that none waits for a processor.
	startEvery = 25 * time.Millisecond
	// afterChange is how long messages go on after a change of address.
	afterChange  = 4 * time.Second
	roundTimeout = time.Minute
)

var transports = []dunlin.Transport{dunlin.WebTransport, dunlin.WebSocket}

// trial is one channel, a backend beside the server that posts to it, and its members
// beyond the link. They take the transports in turn.
type trial struct {
	out       io.Writer
	backend   *dunlin.Client
	channelID string
	devices   []*device
	sent      []time.Time // by message number
}

func compare(ctx context.Context, t *target.Target, link *link, clients int, steady time.Duration, out io.Writer) error {
	backend, err := t.Client("backend", protocol.RoleServer, 0)
	if err != nil {
		return err
	}
	users := target.Users(clients * len(transports))
	channel, err := backend.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindPrivate, Members: users})
	if err != nil {
		return err
	}
	r := &trial{out: out, backend: backend, channelID: channel.ID}
	fmt.Fprint(out, "| ms | WebTransport: median | p99 | WebSocket: median | p99 |\n| --- | ---: | ---: | ---: | ---: |\n")
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer func() {
			for _, d := range r.devices {
				d.conn.Close()
			}
		}()
		if err := r.connect(ctx, t, users, group); err != nil {
			return err
		}
		return r.measure(ctx, link, steady)
	})
	return group.Wait()
}

// connect starts apps for which one message is waiting.
func (r *trial) connect(ctx context.Context, t *target.Target, users []string, readers *errgroup.Group) error {
	waiting, err := r.post(ctx)
	if err != nil {
		return err
	}
	for i, user := range users {
		token, err := t.Token(user)
		if err != nil {
			return err
		}
		d, err := startDevice(
			dunlin.Config{URL: strings.Replace(t.Edges[0], process.Loopback, serverAddress, 1), Token: token, TLS: t.TLS},
			dunlin.Options{Transport: transports[i%len(transports)], Resume: dunlin.Position{Cursors: map[string]uint64{r.channelID: waiting.Seq - 1}}})
		if err != nil {
			return err
		}
		r.devices = append(r.devices, d)
		readers.Go(func() error { return d.read(ctx) })
		if err := command.Sleep(ctx, startEvery); err != nil {
			return err
		}
	}
	return r.report(ctx, "from the start to a waiting message", func(d *device) measure.Latencies {
		return measure.Latencies{d.arrivals()[0].Sub(d.started)}
	})
}

func (r *trial) measure(ctx context.Context, link *link, steady time.Duration) error {
	if err := r.round(ctx, "delivery", steady, func(delays measure.Latencies) measure.Latencies { return delays }); err != nil {
		return err
	}
	longest := func(delays measure.Latencies) measure.Latencies { return measure.Latencies{slices.Max(delays)} }
	if err := link.changeAddress(ctx); err != nil {
		return err
	}
	for _, d := range r.devices {
		d.conn.NetworkChanged()
	}
	if err := r.round(ctx, "stall at a new address, if the app calls `NetworkChanged`", afterChange, longest); err != nil {
		return err
	}
	if err := link.changeAddress(ctx); err != nil {
		return err
	}
	return r.round(ctx, "and if it does not", afterChange, longest)
}

// round posts for a while, and reports the samples that pick takes from each device's delays.
func (r *trial) round(ctx context.Context, name string, duration time.Duration, pick func(measure.Latencies) measure.Latencies) error {
	first, began := len(r.sent), time.Now()
	for i := time.Duration(0); i*sendEvery <= duration; i++ {
		if err := command.Sleep(ctx, time.Until(began.Add(i*sendEvery))); err != nil {
			return err
		}
		if _, err := r.post(ctx); err != nil {
			return err
		}
	}
	return r.report(ctx, name, func(d *device) (delays measure.Latencies) {
		for i, arrived := range d.arrivals()[first:] {
			delays = append(delays, arrived.Sub(r.sent[first+i]))
		}
		return pick(delays)
	})
}

func (r *trial) post(ctx context.Context) (protocol.Sent, error) {
	r.sent = append(r.sent, time.Now())
	return r.backend.Send(ctx, protocol.SendRequest{ChannelID: r.channelID, Text: textOf(len(r.sent) - 1)})
}

func textOf(number int) string { return string(load.AppendText(nil, order.ID(number), textBytes)) }

// report waits until every device has every message, and writes a row.
func (r *trial) report(ctx context.Context, name string, samplesOf func(*device) measure.Latencies) error {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	samples := make([]measure.Latencies, len(transports))
	for i, d := range r.devices {
		if err := process.Poll(ctx, func() (bool, error) { return len(d.arrivals()) == len(r.sent), nil }); err != nil {
			return fmt.Errorf("%s: wait for every message at a device with the status %+v: %w", name, d.conn.Status(), err)
		}
		samples[i%len(transports)] = append(samples[i%len(transports)], samplesOf(d)...)
	}
	cells := []string{name}
	for _, s := range samples {
		cells = append(cells, measure.Millis(s.Percentile(50)), measure.Millis(s.Percentile(99)))
	}
	_, err := fmt.Fprintf(r.out, "| %s |\n", strings.Join(cells, " | "))
	return err
}
