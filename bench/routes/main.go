// Command routes times each REST route and the socket's sync, one call at a time, on
// a small data set and on one ten times as large, and prints a Markdown table. Then it
// measures what must not grow with the data, and prints each figure beside its target.
//
//	go run ./routes -bin PATH_TO_DUNLIN [-cluster] [-only PART] [-shrink N]
//
// Given a JSON Lines chat log, it instead imports that and times calls and jobs on it.
//
//	go run ./routes -bin PATH_TO_DUNLIN [-search-server PRODUCT] [-times N] [-page SCRIPT] -log LOG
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
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
)

const (
	// growth is how much larger the second data set is.
	growth = 10
	// stepTimeout turns a hang into a failure.
	stepTimeout = 20 * time.Minute
	// A heavy route is timed heavyShare times less often, but at least minSamples times.
	heavyShare, minSamples = 40, 3
)

// timing is one route's samples on one data set.
type timing struct {
	name    string
	samples measure.Latencies
}

func main() { command.Main("routes", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	options := target.Options{FullSpeed: true}
	var small size
	flags := flag.NewFlagSet("routes", flag.ExitOnError)
	options.Register(flags)
	flags.BoolVar(&options.Cluster, "cluster", false, "time a local cluster, not an embedded server")
	samples := flags.Int("samples", 200, "how many times to call each route; heavy ones get a fortieth")
	flags.IntVar(&small.messages, "messages", 10_000, "the small set's history in one channel")
	flags.IntVar(&small.channels, "channels", 80, "the small set's channels of one user")
	flags.IntVar(&small.members, "members", 1000, "the small set's members of one channel")
	only := flags.String("only", "", "run one `part`: "+strings.Join(partNames(), ", "))
	shrink := flags.Int("shrink", 1, "divide the sizes of every part but routes by this, for a quick run")
	var log logRun
	flags.StringVar(&log.path, "log", "", "time calls and jobs on this chat log's `file`, and nothing else")
	flags.IntVar(&log.times, "times", 1, "import the log so many times over")
	flags.StringVar(&log.pageScript, "page", "", "the path of web/first-load.js, to time the chat page too")
	flags.StringVar(&log.skip, "skip", "", "leave out the log's rows that match this `pattern`; later rows may need them")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 || *samples < 1 || small.channels < 1 || min(small.messages, small.members) < 2*(*samples) {
		return errors.New("there are no arguments but flags; -samples and -channels must be above zero, and -messages and -members at least twice -samples")
	}
	if *shrink < 1 || *shrink > mostShrink || (*only != "" && !slices.Contains(partNames(), *only)) {
		return fmt.Errorf("-shrink must be from 1 to %d, and -only one of %s", mostShrink, strings.Join(partNames(), ", "))
	}
	if log.path != "" {
		return log.run(ctx, options, *samples, out)
	}
	if *only == "" || *only == routesPart {
		if err := compareRoutes(ctx, options, small, *samples, out); err != nil {
			return err
		}
	}
	if *only == routesPart {
		return nil
	}
	return runTrials(ctx, options, *only, trial{out: out, samples: *samples, shrink: *shrink})
}

func compareRoutes(ctx context.Context, options target.Options, small size, samples int, out io.Writer) error {
	large := size{growth * small.messages, growth * small.channels, growth * small.members}
	var results [2][]timing
	for i, size := range []size{small, large} {
		if err := target.Run(ctx, options, func(ctx context.Context, t *target.Target) error {
			data, err := fill(ctx, t, size)
			if err != nil {
				return fmt.Errorf("make the data set: %w", err)
			}
			defer data.hangUp()
			results[i], err = timeRoutes(ctx, data.routes(), samples)
			return err
		}); err != nil {
			return err
		}
	}
	fmt.Fprintf(out, "Small: %s. Large: %s. Times are in milliseconds.\n\n", small, large)
	printTable(out, results[0], results[1])
	fmt.Fprintln(out)
	return nil
}

func timeRoutes(ctx context.Context, routes []route, samples int) (timings []timing, _ error) {
	for _, r := range routes {
		measured, err := r.sample(ctx, samples)
		if err != nil {
			return nil, err
		}
		timings = append(timings, timing{r.name, measured})
	}
	return timings, nil
}

func printTable(out io.Writer, small, large []timing) {
	fmt.Fprintln(out, "| route | calls | small p50 | small p99 | large p50 | large p99 | growth of p50 |")
	fmt.Fprintln(out, "| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
	for i, t := range small {
		fmt.Fprintf(out, "| %s | %d |", t.name, len(t.samples))
		for _, samples := range []measure.Latencies{t.samples, large[i].samples} {
			fmt.Fprintf(out, " %s | %s |", measure.Millis(samples.Percentile(50)), measure.Millis(samples.Percentile(99)))
		}
		fmt.Fprintf(out, " %.1f× |\n", large[i].samples.Percentile(50).Seconds()/t.samples.Percentile(50).Seconds())
	}
}
