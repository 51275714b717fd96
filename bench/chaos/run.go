package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/dunlin-im/dunlin/bench/chaos/clients"
	"github.com/dunlin-im/dunlin/bench/chaos/faults"
	"github.com/dunlin-im/dunlin/bench/chaos/history"
	"github.com/dunlin-im/dunlin/bench/chaos/rigged/hook"
	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/services"
)

const (
	// startTimeout allows for a first run, which fetches the servers.
	startTimeout = 20 * time.Minute
	// calm is how long a mended cluster is left alone.
	calm = 2 * time.Second
)

var panics = regexp.MustCompile(`(?m)^(panic|fatal error): .*`)

// trial is one run on a cluster that serves.
type trial struct {
	options
	record  *history.Recorder
	users   *clients.Clients
	nemesis *faults.Nemesis
	ops     opsPorts
	out     io.Writer
}

// runCluster leaves the record and the logs among the artifacts. What the cluster does wrong
// is in the record, so an error means that there was no fair run.
func (o options) runCluster(ctx context.Context, binary string, out io.Writer) (err error) {
	if err := os.Setenv(hook.PlantVariable, string(o.plant)); err != nil {
		return err
	}
	plan := launcher.Options{
		Dir: filepath.Join(filepath.Dir(binary), "cluster"), Binary: binary, Progress: out,
		// Every change of a hold is a commit in each shard, so fewer leave more time for the rest.
		Env:       []string{"DUNLIN_RATE_LIMIT=0", "DUNLIN_SHARDS=8", "DUNLIN_DRAIN_TIME=2s"},
		Cassandra: services.CassandraOptions{Nodes: o.cassandraNodes}, Files: true, Kafka: o.search,
	}
	if o.search {
		plan.Search = &services.SearchOptions{}
	}
	network := faults.Install(&plan)
	ops := openOpsPorts(&plan)
	defer func() { err = errors.Join(err, network.Close()) }()
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	cluster, err := launcher.Start(starting, plan)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	record, err := history.NewRecorder(filepath.Join(o.artifacts, recordFile))
	if err != nil {
		return err
	}
	t := &trial{o, record, clients.New(cluster, record, o.Options), faults.New(cluster, network, record, o.Seed, out), ops, out}
	return errors.Join(t.run(ctx), t.keepLogs(cluster.Dir), record.Close())
}

func (t *trial) run(ctx context.Context) error {
	if !t.patiently(ctx, "prepare", t.users.Prepare) {
		return ctx.Err()
	}
	stop := t.users.Start(ctx)
	err := t.causeFaults(ctx)
	if stop(); err != nil {
		return err
	}
	fmt.Fprintf(t.out, "%7.1fs  reading everything back\n", t.record.Now().Seconds())
	if err := t.users.Finish(ctx); err != nil {
		t.fail(err)
	}
	return ctx.Err()
}

func (t *trial) causeFaults(ctx context.Context) error {
	began := time.Now()
	for round := 0; round < t.rounds || t.rounds == 0 && time.Since(began) < t.time; round++ {
		if err := errors.Join(command.Sleep(ctx, calm), t.nemesis.Harm(ctx)); err != nil {
			return err
		}
		// A cluster that does not recover by itself is started afresh, so that the run goes on.
		if !t.recover(ctx) {
			if err := t.crash(ctx); err != nil {
				return err
			}
		}
	}
	if err := command.Sleep(ctx, calm); err != nil {
		return err
	}
	return t.crash(ctx)
}

// crash leaves only what has been stored.
func (t *trial) crash(ctx context.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err := t.nemesis.Crash(t.crashServers)
	if err == nil {
		t.recover(ctx)
	}
	return err
}

func (t *trial) recover(ctx context.Context) bool {
	return t.patiently(ctx, "mend the cluster", t.nemesis.Mend) && t.patiently(ctx, "use the mended cluster", t.users.Settle)
}

// patiently reports whether a step worked in time, and records it if not.
func (t *trial) patiently(ctx context.Context, what string, step func(context.Context) error) bool {
	bounded, cancel := context.WithTimeout(ctx, t.Patience)
	defer cancel()
	err := step(bounded)
	if err != nil && ctx.Err() == nil {
		t.fail(fmt.Errorf("%s: %w", what, err))
	}
	return err == nil
}

func (t *trial) fail(err error) {
	fmt.Fprintf(t.out, "%7.1fs  FAILED to %.300v\n", t.record.Now().Seconds(), err)
	t.record.Add(&history.Call{Op: history.Failure, Error: err.Error()})
	if err := t.ops.saveStacks(t.artifacts, t.record.Now()); err != nil {
		fmt.Fprintf(t.out, "Some nodes gave no stacks: %v\n", err)
	}
}

// keepLogs also looks in them for a panic, which a kill or a restart could have hidden.
func (t *trial) keepLogs(dir string) error {
	paths, err := filepath.Glob(filepath.Join(dir, "*.log"))
	for i := 0; i < len(paths) && err == nil; i++ {
		var log []byte
		if log, err = os.ReadFile(paths[i]); err == nil {
			err = os.WriteFile(filepath.Join(t.artifacts, filepath.Base(paths[i])), log, 0o600)
		}
		if found := panics.Find(log); found != nil {
			t.fail(fmt.Errorf("run without a crash: %s has %q", filepath.Base(paths[i]), found))
		}
	}
	return err
}
