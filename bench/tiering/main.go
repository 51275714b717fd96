// Command tiering measures the mover and the cold format on a chat log, once and ten times
// over, on one core of an embedded server. It prints a Markdown table.
//
//	go run ./tiering -bin PATH_TO_DUNLIN [-times 10] LOG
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
	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/internal/datadir"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const idlePasses = 50

func main() { command.Main("tiering", run) }

// figures are those of one size.
type figures struct {
	moved                        protocol.TieringCounts
	took, cpu, idleCPU           time.Duration
	peak, storeBefore, storeLeft int64
	// hotBytes is what the server reports as hot.
	hotBytes int64
	reads
}

func run(ctx context.Context, args []string, out io.Writer) error {
	var options target.Options
	flags := flag.NewFlagSet("tiering", flag.ExitOnError)
	options.Register(flags)
	times := flags.Int("times", 10, "how many copies of the log the larger workspace holds")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() != 1 || *times < 1 || options.Cluster {
		return errors.New("give the path of a JSON Lines chat log, -times above zero, and no -search-server")
	}
	corpus, err := slacktest.ReadCorpus(flags.Arg(0))
	if err != nil {
		return err
	}
	// Search would still be indexing the import while the pass is timed.
	options.Env = append(options.Env, "GOMAXPROCS=1", "DUNLIN_SEARCH=false")
	var columns []figures
	for _, copies := range []int{1, *times}[:min(*times, 2)] {
		var f figures
		if err := target.Run(ctx, options, func(ctx context.Context, t *target.Target) error { return f.measure(ctx, t, corpus, copies) }); err != nil {
			return err
		}
		columns = append(columns, f)
	}
	printTable(out, columns)
	return nil
}

func (f *figures) measure(ctx context.Context, t *target.Target, corpus slacktest.Corpus, copies int) error {
	admin, err := t.Client("admin", protocol.RoleAdmin, 0)
	if err != nil {
		return err
	}
	server, data := t.Cores[0], datadir.Dir(t.Data)
	for _, step := range []func() error{
		func() error {
			_, _, err := target.Import(ctx, admin, corpus, copies)
			return err
		},
		func() error { return t.AwaitHistory(ctx) },
		func() error {
			report, err := admin.Storage(ctx)
			for _, region := range report.Regions {
				f.hotBytes += region.Hot.Bytes
			}
			return err
		},
		server.Kill,
		func() error { return compactedSize(ctx, data, &f.storeBefore) },
		func() error { return t.Revive(ctx, server) },
		func() error { return f.timePasses(ctx, admin, server.PID(), int64(copies*corpus.Messages())) },
		server.Kill,
		func() error { return compactedSize(ctx, data, &f.storeLeft) },
		func() error { return f.read(ctx, data, corpus.Channels(copies)) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// timedPass returns a pass's counts, and the time and the processor time that it took.
func timedPass(ctx context.Context, admin *dunlin.Client, pid int) (_ protocol.TieringCounts, took, cpu time.Duration, _ error) {
	before, beforeErr := measure.CPUTime(pid)
	pass, err := target.Tier(ctx, admin)
	after, afterErr := measure.CPUTime(pid)
	return pass.Result, pass.FinishedTS.Time().Sub(pass.CreatedTS.Time()), after - before, errors.Join(err, beforeErr, afterErr)
}

func (f *figures) timePasses(ctx context.Context, admin *dunlin.Client, pid int, messages int64) (err error) {
	if f.moved, f.took, f.cpu, err = timedPass(ctx, admin, pid); err == nil && f.moved.MovedMessages != messages {
		err = fmt.Errorf("%d of %d messages moved; the log must be over 30 days old", f.moved.MovedMessages, messages)
	}
	if err == nil {
		f.peak, err = measure.PeakMemory(pid)
	}
	for i := 0; i < idlePasses && err == nil; i++ {
		var cpu time.Duration
		_, _, cpu, err = timedPass(ctx, admin, pid)
		f.idleCPU += cpu / idlePasses
	}
	return err
}

func printTable(out io.Writer, columns []figures) {
	row := func(title string, cell func(figures) string) {
		fmt.Fprint(out, "| ", title)
		for _, f := range columns {
			fmt.Fprint(out, " | ", cell(f))
		}
		fmt.Fprintln(out, " |")
	}
	megabytes := func(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }
	beside := func(f figures, bytes int64) string {
		return fmt.Sprintf("%s; cold is %.0f%% of it", megabytes(bytes), 100*float64(f.moved.WrittenBytes)/float64(bytes))
	}
	rate := func(count int64, over time.Duration) string {
		return fmt.Sprintf("%.0f", float64(count)/over.Seconds())
	}
	row("messages", func(f figures) string { return fmt.Sprint(f.moved.MovedMessages) })
	row("---", func(figures) string { return "---" })
	row("cold files", func(f figures) string {
		return fmt.Sprintf("%s in %d", megabytes(f.moved.WrittenBytes), f.moved.WrittenFiles)
	})
	row("the same events as gzipped JSON lines", func(f figures) string { return beside(f, f.gzipped) })
	row("the same events in the hot store, as it reports them", func(f figures) string { return beside(f, f.hotBytes) })
	row("what left the hot store's files, compressed and fully compacted", func(f figures) string { return beside(f, f.storeBefore-f.storeLeft) })
	row("messages moved a second", func(f figures) string { return rate(f.moved.MovedMessages, f.took) })
	row("the same, a second of processor time", func(f figures) string { return rate(f.moved.MovedMessages, f.cpu) })
	row("the server's peak memory", func(f figures) string { return megabytes(f.peak) })
	row("processor time of a pass with nothing due", func(f figures) string { return f.idleCPU.String() })
	row("a cold page of 50, at most", func(f figures) string { return fmt.Sprintf("%d reads, %d KB", f.pageReads, f.pageBytes/1000) })
	row("cold events scanned a second of processor time", func(f figures) string { return rate(f.moved.MovedEvents, f.scanCPU) })
}
