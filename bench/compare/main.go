//go:build linux

// Compare puts the same loads on Dunlin, on other servers, and on a floor that makes only the
// system calls, and prints them side by side. docs/performance.md has the method.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/dunlin-im/dunlin/bench/compare/floor"
	"github.com/dunlin-im/dunlin/bench/compare/peer"
	"github.com/dunlin-im/dunlin/bench/compare/report"
	"github.com/dunlin-im/dunlin/bench/compare/scenario"
	"github.com/dunlin-im/dunlin/bench/internal/command"
)

func main() { command.Main("compare", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	if len(args) > 0 && args[0] == floor.Command {
		return floor.Serve(args[1:])
	}
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	var results []report.Result
	if len(o.saved) > 0 {
		results, err = loadAll(o.saved)
	} else {
		results, err = measureAll(ctx, o)
	}
	if len(results) == 0 {
		return errors.Join(err, errors.New("there are no results"))
	}
	err = errors.Join(err, report.WriteTable(out, results))
	if o.chart != "" {
		err = errors.Join(err, saveChart(o.chart, results))
	}
	if slices.ContainsFunc(results, func(r report.Result) bool { return r.Failure != "" }) {
		err = errors.Join(err, errors.New("a run failed"))
	}
	return err
}

// measureAll takes the servers in turn for each repeat, so that a slow spell of the machine falls on all.
func measureAll(ctx context.Context, o *options) (results []report.Result, err error) {
	serverCores, err := divideCores(o.settings.Cores)
	if err != nil {
		return nil, err
	}
	saved := io.Discard
	if o.json != "" {
		file, openErr := os.OpenFile(o.json, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
		if openErr != nil {
			return nil, openErr
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		saved = file
	}
	for _, goal := range o.goals {
		held := map[report.Peer]int{}
		for range o.repeatsOf(goal) {
			for _, name := range o.peersOf(goal) {
				run := scenario.Run{
					Scenario: goal.Scenario, Peer: name, Settings: o.settingsOf(goal), Binary: o.binaries[name],
					ServerCores: serverCores, Guess: o.guess, Progress: os.Stderr,
				}
				if held[name] > 0 {
					run.Guess = held[name]
				}
				result := measure(ctx, run)
				if ctx.Err() != nil {
					return results, context.Cause(ctx)
				}
				fmt.Fprintln(os.Stderr, result.Summary())
				results, held[name] = append(results, result), result.HeldRate
				if err := result.Save(saved); err != nil {
					return results, err
				}
			}
		}
	}
	return results, nil
}

func measure(ctx context.Context, run scenario.Run) report.Result {
	result := report.Result{Scenario: run.Scenario, Peer: run.Peer, Settings: run.Settings}
	if run.Binary == "" {
		result.NotRun = "no path to its program was given"
		return result
	}
	switch figures, err := run.Measure(ctx); {
	case errors.Is(err, peer.ErrNoTLS):
		result.NotRun = err.Error()
	case err != nil:
		result.Failure = err.Error()
	default:
		result.Figures = figures
	}
	return result
}

func loadAll(paths []string) (all []report.Result, _ error) {
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		results, err := report.Load(bytes.NewReader(content))
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", path, err)
		}
		all = append(all, results...)
	}
	return all, nil
}

func saveChart(path string, results []report.Result) error {
	var chart bytes.Buffer
	if err := report.WriteChart(&chart, results); err != nil {
		return fmt.Errorf("draw the chart: %w", err)
	}
	return os.WriteFile(path, chart.Bytes(), 0o644)
}
