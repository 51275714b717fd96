// Export times exports of a chat log from cold storage in every format, on one core, once
// and ten times over. Each is downloaded and verified. It needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
	"github.com/dunlin-im/dunlin/tiering/export/manifest"
)

func main() { command.Main("export", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	var options target.Options
	flags := flag.NewFlagSet("export", flag.ExitOnError)
	options.Register(flags)
	times := flags.Int("times", 10, "how many copies of the log the larger workspace holds; 1 leaves that out")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() != 1 || *times < 1 {
		return errors.New("give the path of a JSON Lines chat log, and -times above zero")
	}
	corpus, err := slacktest.ReadCorpus(flags.Arg(0))
	if err != nil {
		return err
	}
	// Indexing the import would share the core.
	options.Env = append(options.Env, "GOMAXPROCS=1", "DUNLIN_SEARCH=false")
	fmt.Fprintln(out, "| format | events | size | time | events a second | a second of processor time | peak memory | download |\n| --- | --- | --- | --- | --- | --- | --- | --- |")
	for _, copies := range slices.Compact([]int{1, *times}) {
		if err := target.Run(ctx, options, func(ctx context.Context, t *target.Target) error {
			err := fillCold(ctx, t, corpus, copies)
			for _, format := range protocol.ExportFormats() {
				if err == nil {
					err = measureExport(ctx, t, format, int64(copies*corpus.Messages()), out)
				}
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func fillCold(ctx context.Context, t *target.Target, corpus slacktest.Corpus, copies int) error {
	admin, err := t.Client("admin", protocol.RoleAdmin, 0)
	if err != nil {
		return err
	}
	if _, _, err = target.Import(ctx, admin, corpus, copies); err == nil {
		_, err = target.Tier(ctx, admin)
	}
	return err
}

func measureExport(ctx context.Context, t *target.Target, format protocol.ExportFormat, messages int64, out io.Writer) error {
	// A new process has nothing cached, and no peak of memory but its own.
	server := t.Cores[0]
	counsel, err := t.Client("counsel", protocol.RoleCompliance, 0)
	if err = errors.Join(err, server.Kill(), t.Revive(ctx, server)); err != nil {
		return err
	}
	before, beforeErr := measure.CPUTime(server.PID())
	export, err := target.Export(ctx, counsel, format)
	after, afterErr := measure.CPUTime(server.PID())
	if err := errors.Join(err, beforeErr, afterErr); err != nil {
		return err
	}
	downloaded, err := download(ctx, counsel, export.ID)
	peak, peakErr := measure.PeakMemory(server.PID())
	if err := errors.Join(err, peakErr, counsel.DeleteExport(ctx, export.ID)); err != nil {
		return err
	}
	if export.Counts.Messages != messages {
		return fmt.Errorf("%s has %d messages, not %d", format, export.Counts.Messages, messages)
	}
	took, events := export.FinishedTS.Time().Sub(export.CreatedTS.Time()).Seconds(), float64(export.Counts.Events)
	_, err = fmt.Fprintf(out, "| %s | %.0f | %d MiB | %.1f s | %.0f | %.0f | %d MiB | %.1f s |\n",
		format, events, export.Counts.Bytes>>20, took, events/took, events/(after-before).Seconds(), peak>>20, downloaded.Seconds())
	return err
}

func download(ctx context.Context, counsel *dunlin.Client, id string) (took time.Duration, _ error) {
	dir, err := os.MkdirTemp("", "dunlin-bench-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	began := time.Now()
	fetch := manifest.Fetch{Put: manifest.Into(root), Download: func(ctx context.Context, part string) (io.ReadCloser, error) {
		return counsel.DownloadExport(ctx, id, part)
	}}
	if _, err := fetch.Run(ctx); err != nil {
		return 0, err
	}
	took = time.Since(began)
	_, err = manifest.Verify(root.FS(), "")
	return took, err
}
