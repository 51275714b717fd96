// Command overload finds the most sends a second that an embedded server acknowledges,
// and then offers a multiple of that whatever the answers, with typing, presence and
// group receipts beside it. It prints what was shed, and fails if that was out of order,
// if a refusal gave no delay, or if an acknowledged message does not survive kill -9.
//
//	go run ./overload -bin PATH_TO_DUNLIN
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
)

// stepTimeout turns a hang into a failure.
const stepTimeout = 5 * time.Minute

// settings are the command's flags.
type settings struct {
	options       target.Options
	pairs, rows   int
	peak, factor  float64
	trial, length time.Duration
}

func main() { command.Main("overload", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	var s settings
	flags := flag.NewFlagSet("overload", flag.ExitOnError)
	s.options.Register(flags)
	flags.IntVar(&s.pairs, "pairs", 250, "how many groups of two connected senders")
	flags.Float64Var(&s.peak, "peak", 0, "take this many sends a second as the peak, and do not measure it")
	flags.Float64Var(&s.factor, "factor", 2, "how many times the peak to offer")
	flags.DurationVar(&s.trial, "trial", 5*time.Second, "how long each try for the peak lasts")
	flags.DurationVar(&s.length, "length", 30*time.Second, "how long the overload lasts")
	flags.IntVar(&s.rows, "rows", 6, "how many parts of it to report")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 || min(s.pairs, s.rows) < 1 || s.factor <= 0 || s.peak < 0 || min(s.trial, s.length) < time.Second {
		return errors.New("there are no arguments but flags; times must be at least 1s, and numbers above zero")
	}
	if s.peak == 0 {
		if err := target.Run(ctx, s.options, func(ctx context.Context, t *target.Target) (err error) {
			s.peak, err = s.findPeak(ctx, t, out)
			return err
		}); err != nil {
			return err
		}
	}
	return target.Run(ctx, s.options, func(ctx context.Context, t *target.Target) error { return s.overload(ctx, t, out) })
}

// findPeak tries several numbers of sends in flight, since more of them share a commit.
func (s settings) findPeak(ctx context.Context, t *target.Target, out io.Writer) (peak float64, _ error) {
	devices, err := connect(ctx, t, s.pairs)
	defer hangUp(devices)
	if err != nil {
		return 0, err
	}
	for _, window := range []int{1, 4, 16} {
		results := newResults(s.trial, 1)
		if err := each(ctx, devices, func(_ context.Context, d *device) error { return d.keepInFlight(results, window) }); err != nil {
			return 0, err
		}
		sends := &results.parts[0].kinds[send]
		rate := float64(sends.served) / time.Since(results.began).Seconds()
		fmt.Fprintf(out, "%d connections with %d in flight each: %.0f sends a second, %d refused, p99 %s ms\n",
			len(devices), window, rate, sends.offered-sends.served, measure.Millis(sends.waits.Percentile(99)))
		peak = max(peak, rate)
	}
	return peak, nil
}

func (s settings) overload(ctx context.Context, t *target.Target, out io.Writer) error {
	devices, err := connect(ctx, t, s.pairs)
	defer hangUp(devices)
	if err != nil {
		return err
	}
	rate, server := s.factor*s.peak, t.Cores[0]
	fmt.Fprintf(out, "\nOffering %.0f sends a second, %g times the peak, for %v.\n\n", rate, s.factor, s.length)
	results := newResults(s.length, s.rows)
	sampled := make(chan error, 1)
	go func() { sampled <- results.sampleMemory(ctx, server.PID()) }()
	err = each(ctx, devices, func(ctx context.Context, d *device) error { return d.offer(ctx, results, rate/float64(len(devices))) })
	if err = errors.Join(err, <-sampled, server.Kill()); err != nil {
		return err
	}
	results.print(out)
	if err := t.Revive(ctx, server); err != nil {
		return err
	}
	stored, err := checkHistories(ctx, t, devices)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "After kill -9, history holds exactly the %d acknowledged messages.\n", stored)
	return results.checkOrder()
}
