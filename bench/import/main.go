// Import times the import of a chat log as a Slack export, once and ten times over.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const pollInterval = 50 * time.Millisecond

func main() { command.Main("import", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	var options target.Options
	flags := flag.NewFlagSet("import", flag.ExitOnError)
	options.Register(flags)
	times := flags.Int("times", 10, "how many copies of the log the larger export holds")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() != 1 || *times < 1 {
		return errors.New("give the path of a JSON Lines chat log, and -times above zero")
	}
	corpus, err := slacktest.ReadCorpus(flags.Arg(0))
	if err != nil {
		return err
	}
	options.Env = append(options.Env, "GOMAXPROCS=1")
	fmt.Fprintln(out, "| messages | archive | time, with the upload | messages a second | a second of processor time | peak memory |\n| --- | --- | --- | --- | --- | --- |")
	for _, copies := range []int{1, *times} {
		if err := target.Run(ctx, options, func(ctx context.Context, t *target.Target) error { return measureImport(ctx, t, corpus, copies, out) }); err != nil {
			return err
		}
	}
	return nil
}

func measureImport(ctx context.Context, t *target.Target, corpus slacktest.Corpus, copies int, out io.Writer) error {
	archive, err := os.CreateTemp("", "dunlin-export-")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	defer archive.Close()
	writeErr := corpus.WriteExport(archive, copies)
	size, seekErr := archive.Seek(0, io.SeekCurrent)
	admin, err := t.Client("admin", protocol.RoleAdmin, 0)
	if err := errors.Join(writeErr, seekErr, err); err != nil {
		return err
	}
	began := time.Now()
	job, err := admin.ImportSlack(ctx, io.NewSectionReader(archive, 0, size), dunlin.ImportOptions{})
	for err == nil && job.State.Active() {
		time.Sleep(pollInterval)
		job, err = admin.Import(ctx, job.ID)
	}
	took, messages := time.Since(began), int64(copies*corpus.Messages())
	cpu, cpuErr := measure.CPUTime(t.Cores[0].PID())
	peak, peakErr := measure.PeakMemory(t.Cores[0].PID())
	if err := errors.Join(err, cpuErr, peakErr); err != nil {
		return err
	}
	if job.State != protocol.JobDone || job.Report.Messages+job.Report.Replies != messages {
		return fmt.Errorf("the import of %d messages is %s (%w), with the report %+v", messages, job.State, job.Error, job.Report)
	}
	_, err = fmt.Fprintf(out, "| %d | %d MiB | %.1f s | %.0f | %.0f | %d MiB |\n", messages, size>>20, took.Seconds(), float64(messages)/took.Seconds(), float64(messages)/cpu.Seconds(), peak>>20)
	return err
}
