// Command chaos runs clients against a local cluster while it causes faults, records every
// call, and checks the record against Dunlin's guarantees. docs/guarantees.md describes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/bench/chaos/check"
	"github.com/dunlin-im/dunlin/bench/chaos/clients"
	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/bench/chaos/rigged"
	"github.com/dunlin-im/dunlin/bench/internal/command"
)

const recordFile = "history.jsonl"

type options struct {
	clients.Options
	source, artifacts string
	time              time.Duration
	rounds            int
	cassandraNodes    int
	search            bool
	crashServers      bool
	// plant is the guarantee to break, if any.
	plant check.Guarantee
}

func main() { command.Main("chaos", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	var o options
	flags := flag.NewFlagSet("chaos", flag.ExitOnError)
	flags.Uint64Var(&o.Seed, "seed", 1, "decides the faults, and what the clients choose")
	flags.DurationVar(&o.time, "time", 5*time.Minute, "start no round of faults after this long")
	flags.IntVar(&o.rounds, "rounds", 0, "stop after this many rounds instead, however long they take")
	flags.IntVar(&o.Rate, "rate", 40, "random calls a second")
	flags.DurationVar(&o.Patience, "patience", 4*time.Minute, "how long a mended cluster may take to serve again")
	flags.IntVar(&o.cassandraNodes, "cassandra-nodes", 3, "how many to run")
	flags.BoolVar(&o.search, "search", true, "run Elasticsearch and Kafka")
	flags.BoolVar(&o.crashServers, "crash-servers", true, "have the last crash take Cassandra and the other servers, as well as every node")
	flags.StringVar(&o.source, "source", ".", "the `folder` of Dunlin's source")
	flags.StringVar(&o.artifacts, "artifacts", "_artifacts/chaos", "the `folder` for the record and the servers' logs")
	plant := flags.String("plant", "", "plant a bug against this `guarantee`, or all in turn, and succeed only if it is caught")
	recorded := flags.String("check", "", "run nothing, and check this `record` again")
	_ = flags.Parse(args) // it exits on an error
	if *recorded != "" {
		report, err := checkRecord(*recorded, out)
		if err != nil {
			return err
		}
		return report.Err()
	}
	plants := slices.DeleteFunc(rigged.Plants(), func(p rigged.Plant) bool { return *plant != "all" && *plant != string(p.Guarantee) })
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("%q is not a flag", flags.Arg(0))
	case o.Rate < 1 || o.cassandraNodes < 1 || o.Patience <= 0:
		return errors.New("-rate, -cassandra-nodes and -patience must be above zero")
	case *plant != "" && len(plants) == 0:
		return fmt.Errorf("-plant %q names no guarantee: docs/guarantees.md lists them", *plant)
	}
	return o.buildAndRun(ctx, plants, out)
}

func (o options) buildAndRun(ctx context.Context, plants []rigged.Plant, out io.Writer) error {
	dir, err := os.MkdirTemp("", "dunlin-chaos-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	source, err := filepath.Abs(o.source)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Building dunlin, with a clock that can be set.")
	binary, err := rigged.Build(ctx, source, dir, plants)
	if err != nil {
		return err
	}
	if len(plants) == 0 {
		report, err := o.runAndCheck(ctx, binary, out)
		if err != nil {
			return err
		}
		return report.Err()
	}
	var errs []error
	for _, plant := range plants {
		planted := o
		planted.plant, planted.artifacts = plant.Guarantee, filepath.Join(o.artifacts, string(plant.Guarantee))
		fmt.Fprintf(out, "\nPlanted against %s: %s.\n", plant.Guarantee, plant.Bug)
		report, err := planted.runAndCheck(ctx, binary, out)
		if err != nil {
			return err
		}
		if len(report.Violations[plant.Guarantee]) == 0 {
			errs = append(errs, fmt.Errorf("the bug planted against %s was not caught", plant.Guarantee))
		} else {
			fmt.Fprintf(out, "The bug planted against %s was caught.\n", plant.Guarantee)
		}
	}
	return errors.Join(errs...)
}

func (o options) runAndCheck(ctx context.Context, binary string, out io.Writer) (*check.Report, error) {
	if err := os.MkdirAll(o.artifacts, 0o755); err != nil {
		return nil, err
	}
	if err := o.runCluster(ctx, binary, out); err != nil {
		return nil, err
	}
	return checkRecord(filepath.Join(o.artifacts, recordFile), out)
}

func checkRecord(path string, out io.Writer) (*check.Report, error) {
	fmt.Fprintf(out, "Checking %s.\n", path)
	calls, err := history.Read(path)
	if err != nil {
		return nil, err
	}
	report := check.Run(calls)
	report.Print(out)
	return report, nil
}
