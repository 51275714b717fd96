// Command fleet checks gossip and the directory of sessions with many edges. All nodes
// run in this process, on loopback, with their real gossip, links and credentials. The
// cores are real, on a store in memory; the edges have no clients' sockets.
//
// It fails if the nodes do not come to agree, but not if they are slow to. It needs two
// idle processors, or -slow: starved of them, the nodes suspect each other and never settle.
//
//	go run ./fleet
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
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
)

// settings are the command's flags.
type settings struct {
	edges, sessions, messages int
	// slow stretches gossip's clock.
	slow   int
	window time.Duration
}

func main() { command.Main("fleet", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	var s settings
	flags := flag.NewFlagSet("fleet", flag.ExitOnError)
	flags.IntVar(&s.edges, "edges", 200, "how many edges to run")
	flags.IntVar(&s.sessions, "sessions", 50, "the sessions of each; the time to catch up with one is noise below about 20,000 in all")
	flags.IntVar(&s.messages, "messages", 200, "how many to send to a member on every edge")
	flags.DurationVar(&s.window, "window", 25*time.Second, "how long to count gossip's bytes while sessions come and go")
	flags.IntVar(&s.slow, "slow", 1, "run gossip this many times slower, for a busy machine; its times grow by as much")
	list := flags.String("parts", "gossip,copy,catch-up,death", "the `list` of parts to run")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 || s.edges < 2 || s.sessions < 1 || s.messages < 1 || s.slow < 1 || s.window < time.Second {
		return errors.New("there are no arguments but flags; give two edges or more, counts above zero, and a window of a second or more")
	}
	// Memberlist allocates 64 KiB for each datagram, and each collection here scans every node's stacks.
	debug.SetGCPercent(1000)
	runtime.MemProfileRate = heapSampleBytes
	dir, err := os.MkdirTemp("", "dunlin-fleet-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	f, err := newFleet(s, dir, out)
	if err != nil {
		return err
	}
	parts := map[string]func(context.Context) error{"gossip": f.churn, "copy": f.deliver, "catch-up": f.catchUp, "death": f.loseEdge}
	steps := []func(context.Context) error{f.converge, f.openChannel}
	for name := range strings.SplitSeq(*list, ",") {
		if parts[name] == nil {
			return fmt.Errorf("there is no part %q", name)
		}
		steps = append(steps, parts[name])
	}
	for _, step := range append(steps, f.checkUndisturbed) {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// report prints a figure under a label.
func (f *fleet) report(label, format string, args ...any) {
	fmt.Fprintf(f.out, "%-14s%s\n", label+":", fmt.Sprintf(format, args...))
}
