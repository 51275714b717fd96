// Command cluster measures a local Dunlin cluster on a real Cassandra node. It fails
// if a message is lost, doubled or reordered, but not if a target is missed.
//
//	go run ./cluster -bin PATH_TO_DUNLIN
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	// stepTimeout turns a hang into a failure.
	stepTimeout = 2 * time.Minute
	// setupCalls is how many calls that are not measured run at once.
	setupCalls = 64
)

// settings are the command's flags.
type settings struct {
	senders, members, stalls int
	warmUp, duration         time.Duration
	rate                     float64
}

// bench is one run. Its parts run one after another, and later ones use the figures
// of earlier ones.
type bench struct {
	settings
	target *target.Target
	// admin holds the admin role.
	admin *dunlin.Client
	// meter is set only for the parts that need it.
	meter *meter
	out   io.Writer

	pairs                  []*pair
	baselineRate, peakRate float64
}

type part struct {
	name string
	run  func(*bench, context.Context) error
	// metered parts get a cluster of their own, since a proxy would slow the others.
	metered bool
}

func parts() []part {
	return []part{
		{name: "baseline", run: (*bench).baseline},
		{name: "peak", run: (*bench).peak},
		{name: "latency", run: (*bench).latency},
		{name: "stall", run: (*bench).stall},
		{name: "disk", run: (*bench).disk},
		{name: "fanout", run: (*bench).fanOut, metered: true},
	}
}

func main() { command.Main("cluster", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	var names []string
	for _, p := range parts() {
		names = append(names, p.name)
	}
	b := &bench{out: out}
	options := target.Options{Cluster: true, FullSpeed: true}
	flags := flag.NewFlagSet("cluster", flag.ExitOnError)
	options.Register(flags)
	list := flags.String("parts", strings.Join(names, ","), "the `list` of parts to run")
	flags.IntVar(&b.senders, "senders", 1000, "how many send at once")
	flags.DurationVar(&b.warmUp, "warm-up", time.Minute, "the load before baseline and peak are measured, for Java's compiler")
	flags.DurationVar(&b.duration, "duration", time.Minute, "how long baseline, peak and latency are each measured")
	flags.Float64Var(&b.rate, "rate", 0, "latency's `messages` a second (default half of peak's)")
	flags.IntVar(&b.members, "members", 10_000, "fanout's connected members")
	flags.IntVar(&b.stalls, "stalls", 3, "how many times stall kills a core, and pauses one")
	_ = flags.Parse(args) // it exits on an error
	chosen := strings.Split(*list, ",")
	switch {
	case flags.NArg() > 0 || slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }):
		return fmt.Errorf("there are no arguments but flags, and -parts takes any of %s", strings.Join(names, ","))
	case b.senders < 1 || b.members < 1 || b.stalls < 1 || b.duration <= 0 || b.warmUp < 0 || b.rate < 0:
		return errors.New("counts and -duration must be above zero, and no flag below it")
	case slices.Contains(chosen, "latency") && !slices.Contains(chosen, "peak") && b.rate == 0:
		return errors.New("latency needs peak, or -rate")
	}

	pick := func(metered bool) []part {
		return slices.DeleteFunc(parts(), func(p part) bool { return p.metered != metered || !slices.Contains(chosen, p.name) })
	}
	if err := b.runParts(ctx, options, pick(false)); err != nil {
		return err
	}
	b.meter = newMeter()
	defer b.meter.close()
	options.Configure = b.meter.intercept
	return errors.Join(b.runParts(ctx, options, pick(true)), b.meter.err)
}

// runParts starts a cluster for the parts, if there are any.
func (b *bench) runParts(ctx context.Context, options target.Options, parts []part) error {
	if len(parts) == 0 {
		return nil
	}
	return target.Run(ctx, options, func(ctx context.Context, t *target.Target) (err error) {
		b.target, b.pairs = t, nil
		if b.admin, err = t.Client("bench-admin", protocol.RoleAdmin, 0); err != nil {
			return err
		}
		for _, p := range parts {
			if err := p.run(b, ctx); err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
		}
		return b.readBack(ctx)
	})
}

// report prints a figure under a label.
func (b *bench) report(label, format string, args ...any) {
	fmt.Fprintf(b.out, "%-14s%s\n", label+":", fmt.Sprintf(format, args...))
}
