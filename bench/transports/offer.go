package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/dunlin-im/dunlin/bench/compare/load"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	textBytes = 200
	warmUp    = 2 * time.Second
	// drainTimeout is how long the last deliveries have before they count as lost.
	drainTimeout = 20 * time.Second
)

type result struct {
	delays                     measure.Latencies // one for each delivery
	took, serverCPU, clientCPU time.Duration
	packets                    uint64
}

// offer measures one rate, after warming up at it.
func (c *crowd) offer(ctx context.Context, serverPID, rate int, duration time.Duration) (r result, err error) {
	if _, err := c.send(ctx, rate, warmUp); err != nil {
		return r, err
	}
	began, packets := time.Now(), c.packets()
	server, client, err := cpuTimes(serverPID)
	if err != nil {
		return r, err
	}
	if r.delays, err = c.send(ctx, rate, duration); err != nil {
		return r, err
	}
	r.packets = c.packets() - packets
	r.serverCPU, r.clientCPU, err = cpuTimes(serverPID)
	r.took, r.serverCPU, r.clientCPU = time.Since(began), r.serverCPU-server, r.clientCPU-client
	return r, err
}

func cpuTimes(serverPID int) (server, client time.Duration, err error) {
	server, serverErr := measure.CPUTime(serverPID)
	client, clientErr := measure.CPUTime(os.Getpid())
	return server, client, errors.Join(serverErr, clientErr)
}

// send has members, chosen at random, post at even intervals whatever the answers, and
// waits for every delivery. A delay counts from when its message was due.
func (c *crowd) send(ctx context.Context, rate int, duration time.Duration) (measure.Latencies, error) {
	count := max(rate*int(duration.Milliseconds())/1000, 1)
	c.tally.expect(count * c.groupSize)
	random, began := rand.New(rand.NewPCG(uint64(rate), uint64(duration))), time.Now()
	for i := range count {
		due := began.Add(time.Duration(i) * time.Second / time.Duration(rate))
		if err := command.Sleep(ctx, time.Until(due)); err != nil {
			return nil, err
		}
		sender := random.IntN(len(c.members))
		id := c.tally.sent(sender, due)
		if err := c.members[sender].send(&protocol.SendFrame{
			Header: protocol.Header{Type: protocol.TypeSend, ID: new(int64(id))},
			SendRequest: protocol.SendRequest{
				ChannelID: c.members[sender].channelID, IdempotencyKey: strconv.Itoa(int(id)), Text: string(load.AppendText(nil, id, textBytes)),
			},
		}); err != nil {
			return nil, err
		}
	}
	draining, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	if err := process.Poll(draining, c.tally.complete); err != nil {
		return nil, fmt.Errorf("wait for every delivery: %w", err)
	}
	return c.tally.check()
}
