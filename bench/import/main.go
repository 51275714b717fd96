// Import times the import of a chat log as a Slack export, once and ten times over.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/protocol"
)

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
	admin, err := t.Client("admin", protocol.RoleAdmin, 0)
	if err != nil {
		return err
	}
	size, took, err := target.Import(ctx, admin, corpus, copies)
	messages := copies * corpus.Messages()
	cpu, cpuErr := measure.CPUTime(t.Cores[0].PID())
	peak, peakErr := measure.PeakMemory(t.Cores[0].PID())
	if err := errors.Join(err, cpuErr, peakErr); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "| %d | %d MiB | %.1f s | %.0f | %.0f | %d MiB |\n", messages, size>>20, took.Seconds(), float64(messages)/took.Seconds(), float64(messages)/cpu.Seconds(), peak>>20)
	return err
}
