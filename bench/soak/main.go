// Soak runs an embedded server while users come and go, and fails unless its memory,
// goroutines, descriptors and journal stay level. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// readings are taken evenly over a run.
	readings = 60
	// A QUIC client that vanishes is noticed only by its silence.
	emptyTimeout = 2 * protocol.IdleTimeout
	// fineSampling makes a heap profile good to about half a megabyte.
	fineSampling = "GODEBUG=memprofilerate=16384"
)

func main() { command.Main("soak", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) == 1 && args[0] == partyArgument {
		return holdParty(ctx, os.Stdin)
	}
	var options target.Options
	flags := flag.NewFlagSet("soak", flag.ExitOnError)
	flags.StringVar(&options.Binary, "bin", "", "the dunlin `binary` to run")
	length := flags.Duration("time", 20*time.Minute, "how long users come and go; under 16m, channels are still filling memory when it is judged")
	pause := flags.Duration("every", 2*time.Second, fmt.Sprint("how often ", partySize, " new users arrive"))
	profiles := flags.String("profiles", "", "a `folder` to keep each reading's heap profile in")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *length <= 0 || *pause <= 0 {
		return errors.New("-time and -every must be above zero")
	}
	ports, err := process.FreePorts(1, process.Loopback)
	if err != nil {
		return err
	}
	ops := process.Address(process.Loopback, ports[0])
	options.Env = []string{"DUNLIN_OPS_LISTEN=" + ops, fineSampling}
	return target.Run(ctx, options, func(ctx context.Context, server *target.Target) error {
		return soak(ctx, server, &meter{opsURL: "http://" + ops, profiles: *profiles}, *length, *pause, out)
	})
}

func soak(ctx context.Context, server *target.Target, m *meter, length, pause time.Duration, out io.Writer) error {
	before, err := m.read(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "before  %s\n", before)
	var during []reading
	var users int
	began := time.Now()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		users, err = hostParties(running, server, length, pause)
		return err
	})
	group.Go(func() error {
		for i := 1; i <= readings; i++ {
			if err := command.Sleep(running, time.Until(began.Add(length*time.Duration(i)/readings))); err != nil {
				return err
			}
			now, err := m.read(running)
			if err != nil {
				return err
			}
			if during = append(during, now); i%3 == 0 {
				fmt.Fprintf(out, "%6s  %s\n", time.Since(began).Round(time.Second), now)
			}
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	after, err := m.readWhenEmpty(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, " after  %s\n\n%d users made %.0f connections, sent %.0f messages and were given %.0f frames. The server used %.2f processors.\n\n",
		after, users, after.connections, after.messages, after.deliveries, during[readings-1].cpuSeconds/length.Seconds())
	return judge(before, during, after, out)
}
