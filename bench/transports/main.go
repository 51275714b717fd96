// Command transports gives Dunlin and an untuned webtransport-go server the same group
// messages over WebTransport, and compares their processor time, delays and memory.
// Each server has one core and the clients another. It fails if a message is lost,
// doubled or reordered, and prints a Markdown table. It needs Linux and taskset.
//
//	go run ./transports -bin PATH_TO_DUNLIN [-sessions 1000] [-group 50] [-rates 20,600]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
)

const (
	serverCore, clientCore = 0, 1
	// clientGCPercent keeps the clients' collector out of the servers' figures.
	clientGCPercent = 800
	// settleTime lets the handshakes' last packets pass before memory is read.
	settleTime = 2 * time.Second
)

// plan is what each server is put through.
type plan struct {
	sessions, groupSize int
	rates               []int // messages a second, in all groups together
	duration            time.Duration
}

func main() { command.Main("transports", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	var options target.Options
	var p plan
	flags := flag.NewFlagSet("transports", flag.ExitOnError)
	options.Register(flags)
	flags.IntVar(&p.sessions, "sessions", 1000, "how many connect")
	flags.IntVar(&p.groupSize, "group", 50, "the members of each group")
	flags.DurationVar(&p.duration, "for", 15*time.Second, "how long each rate is measured")
	rates := flags.String("rates", "20,600", "messages a second, as a `list`")
	only := flags.String("only", "", "run one `server`: baseline or dunlin")
	listen := flags.String(baselineFlag, "", "be the baseline, on this `address`")
	_ = flags.Parse(args) // it exits on an error
	if *listen != "" {
		return serveBaseline(*listen)
	}
	for text := range strings.SplitSeq(*rates, ",") {
		rate, err := strconv.Atoi(text)
		if err != nil || rate < 1 {
			return fmt.Errorf("the rate %q is not a positive number", text)
		}
		p.rates = append(p.rates, rate)
	}
	if flags.NArg() > 0 || p.groupSize < 2 || p.sessions < 1 || p.sessions%p.groupSize != 0 {
		return errors.New("there are no arguments but flags, and -sessions must be a multiple of -group, which is 2 or more")
	}
	if *only != "" && *only != "baseline" && *only != "dunlin" {
		return errors.New("-only must be baseline or dunlin")
	}
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(clientGCPercent)
	if err := pin(ctx, os.Getpid(), clientCore); err != nil {
		return err
	}

	fmt.Fprintln(out, "| server | deliveries a second | CPU per delivery, µs | packets per delivery | median, ms | p99, ms | server's core | clients' core |")
	fmt.Fprintln(out, "| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |")
	var notes strings.Builder
	try := func(ctx context.Context, s server) error { return p.try(ctx, s, out, &notes) }
	if *only != "dunlin" {
		if err := withBaseline(ctx, try); err != nil {
			return fmt.Errorf("the baseline: %w", err)
		}
	}
	if *only != "baseline" {
		if err := withDunlin(ctx, options, try); err != nil {
			return err
		}
	}
	_, err := fmt.Fprint(out, "\n", notes.String())
	return err
}

// try writes a row for each rate, and a note on what an idle session holds.
func (p plan) try(ctx context.Context, s server, rows, notes io.Writer) error {
	if err := pin(ctx, s.pid, serverCore); err != nil {
		return err
	}
	c, err := newCrowd(ctx, s, p.sessions, p.groupSize)
	if err != nil {
		return err
	}
	defer c.close()
	before, err := measure.Memory(s.pid)
	if err != nil {
		return err
	}
	if err := c.connect(ctx, s); err != nil {
		return err
	}
	if err := command.Sleep(ctx, settleTime); err != nil {
		return err
	}
	after, err := measure.Memory(s.pid)
	if err != nil {
		return err
	}
	for _, rate := range p.rates {
		r, err := c.offer(ctx, s.pid, rate, p.duration)
		if err != nil {
			return fmt.Errorf("at %d messages a second: %w", rate, err)
		}
		fmt.Fprintf(rows, "| %s | %d | %.1f | %.2f | %s | %s | %.0f%% | %.0f%% |\n", s.name, rate*p.groupSize,
			r.serverCPU.Seconds()*1e6/float64(len(r.delays)), float64(r.packets)/float64(len(r.delays)),
			measure.Millis(r.delays.Percentile(50)), measure.Millis(r.delays.Percentile(99)),
			100*r.serverCPU.Seconds()/r.took.Seconds(), 100*r.clientCPU.Seconds()/r.took.Seconds())
	}
	goroutines, err := s.quit(ctx)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(notes, "An idle session of %s adds %d KiB of resident memory and %d goroutines.\n",
		s.name, (after-before)/int64(p.sessions)>>10, goroutines/p.sessions)
	return err
}
