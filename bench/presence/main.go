// Command presence connects many users, has each watch the others of their group, and
// measures the servers' memory and processor time, and how soon a watcher hears that
// a user is back. It prints a Markdown table. It needs Linux, and a file descriptor
// for each user.
//
//	go run ./presence -bin PATH_TO_DUNLIN [-cluster] [-users 10000]
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/bench/internal/wire"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	groupSize = 25
	parallel  = 64
)

func main() { command.Main("presence", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	var options target.Options
	flags := flag.NewFlagSet("presence", flag.ExitOnError)
	options.Register(flags)
	flags.BoolVar(&options.Cluster, "cluster", false, "measure a local cluster, not an embedded server")
	users := flags.Int("users", 10_000, fmt.Sprint("how many connect, a multiple of ", groupSize))
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 || *users < groupSize || *users%groupSize != 0 {
		return fmt.Errorf("there are no arguments but flags, and -users must be a multiple of %d", groupSize)
	}
	return target.Run(ctx, options, func(ctx context.Context, t *target.Target) error {
		c := &crowd{Target: t, out: out, users: target.Users(*users), conns: make([]*wire.Conn, *users)}
		return c.measure(ctx)
	})
}

type crowd struct {
	*target.Target
	out   io.Writer
	users []string
	conns []*wire.Conn
}

func (c *crowd) groupOf(i int) []string { return c.users[i-i%groupSize:][:groupSize] }

func (c *crowd) measure(ctx context.Context) error {
	backend, err := c.Client("backend", protocol.RoleServer, 0)
	if err != nil {
		return err
	}
	for group := range slices.Chunk(c.users, groupSize) {
		if _, err := backend.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindGroup, Members: group}); err != nil {
			return err
		}
	}
	fmt.Fprintf(c.out, "| %d users | time | processor time | resident memory |\n| --- | --- | --- | --- |\n", len(c.users))
	var waits measure.Latencies
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"connect", c.everyone(func(i int) (err error) {
			if c.conns[i], err = c.Dial(ctx, c.users[i], i); err == nil {
				context.AfterFunc(ctx, c.conns[i].Close)
			}
			return err
		})},
		{fmt.Sprintf("each asks to watch %d", groupSize), c.everyone(func(i int) error {
			return c.conns[i].Send(&protocol.WatchFrame{Header: protocol.Header{Type: protocol.TypePresence}, UserIDs: c.groupOf(i)})
		})},
		{"each hears that all of those have gone offline", c.everyone(func(i int) error { return c.await(i, c.groupOf(i), false) })},
		{"one of each group comes back, in turn", func() error {
			for i := 0; i < len(c.users); i += groupSize {
				began := time.Now()
				if err := errors.Join(c.conns[i].Send(&protocol.Header{Type: protocol.TypeActive}), c.await(i+1, c.users[i:i+1], true)); err != nil {
					return err
				}
				if waits = append(waits, time.Since(began)); len(waits) == 100 {
					break
				}
			}
			return nil
		}},
	} {
		if err := c.report(step.name, step.do); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	_, err = fmt.Fprintf(c.out, "\nA watcher heard of it after %s ms (median) and %s ms (p99).\n", measure.Millis(waits.Percentile(50)), measure.Millis(waits.Percentile(99)))
	return err
}

func (c *crowd) everyone(do func(i int) error) func() error {
	return func() error {
		var doing errgroup.Group
		doing.SetLimit(parallel)
		for i := range c.users {
			doing.Go(func() error { return do(i) })
		}
		return doing.Wait()
	}
}

// await reads a connection until each of users has been shown online, or offline.
func (c *crowd) await(i int, users []string, online bool) error {
	for left := slices.Clone(users); len(left) > 0; {
		line, err := c.conns[i].Next()
		if err != nil {
			return err
		}
		var frame protocol.PresenceFrame
		if !wire.Is(line, protocol.TypePresence) || protocol.Unmarshal(line, &frame) != nil {
			return wire.Refusal(line)
		}
		left = slices.DeleteFunc(left, func(user string) bool {
			return slices.ContainsFunc(frame.Users, func(p protocol.Presence) bool { return p.UserID == user && p.Online == online && p.LastSeen != 0 })
		})
	}
	return nil
}

func (c *crowd) report(name string, do func() error) error {
	began := time.Now()
	before, _, err := c.usage()
	if err = errors.Join(err, do()); err != nil {
		return err
	}
	after, resident, err := c.usage()
	if err == nil {
		_, err = fmt.Fprintf(c.out, "| %s | %.1f s | %.2f s | %d MiB |\n", name, time.Since(began).Seconds(), (after - before).Seconds(), resident>>20)
	}
	return err
}

// usage is that of the cores and edges together.
func (c *crowd) usage() (processor time.Duration, resident int64, _ error) {
	for _, server := range slices.Concat(c.Cores, c.EdgeNodes) {
		used, err := measure.CPUTime(server.PID())
		statm, readErr := os.ReadFile(fmt.Sprintf("/proc/%d/statm", server.PID()))
		if err = errors.Join(err, readErr); err != nil {
			return 0, 0, err
		}
		processor, resident = processor+used, resident+int64(wire.Number(bytes.Fields(statm)[1]))*int64(os.Getpagesize())
	}
	return processor, resident, nil
}
