// Command localcluster starts and stops a Dunlin cluster on loopback. It is what
// make cluster and make cluster-stop run.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/alecthomas/kong"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/services"
)

const none = "none"

type cli struct {
	Start startCommand `cmd:"" help:"Start a cluster in the background, and return when it serves. Its nodes get the DUNLIN_* variables."`
	Stop  stopCommand  `cmd:"" help:"End the cluster's processes, and remove its folder."`
}

type folderFlag struct {
	Dir string `default:".cluster" help:"The cluster's folder."`
}

type startCommand struct {
	folderFlag
	Bin            string        `placeholder:"FILE" help:"The dunlin program. By default, one is built."`
	CassandraNodes int           `default:"1" enum:"1,3" help:"How many Cassandra nodes to start, each with a copy of all data: 1 or 3."`
	Files          string        `default:"seaweedfs" enum:"seaweedfs,none" help:"The S3 server to start: ${enum}."`
	Search         string        `default:"elasticsearch" enum:"elasticsearch,opensearch,none" help:"The search server to start: ${enum}."`
	Queue          string        `default:"kafka" enum:"kafka,none" help:"What carries events to it: ${enum}."`
	Timeout        time.Duration `default:"10m" help:"How long the start may take, downloads included."`
}

type stopCommand struct{ folderFlag }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	command := kong.Parse(&cli{}, kong.BindTo(ctx, (*context.Context)(nil)), kong.BindTo(os.Stdout, (*io.Writer)(nil)))
	err := command.Run()
	stop()
	command.FatalIfErrorf(err)
}

func (s *startCommand) Run(ctx context.Context, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	if ignored := launcher.Ignored(os.Environ()); len(ignored) > 0 {
		fmt.Fprintf(out, "Ignoring %s: the launcher chooses that for each node.\n", strings.Join(ignored, ", "))
	}
	options := launcher.Options{
		Dir: s.Dir, Binary: s.Bin, Env: os.Environ(), Detach: true, Progress: out,
		Cassandra: services.CassandraOptions{Nodes: s.CassandraNodes}, Files: s.Files != none,
	}
	if s.Search != none {
		options.Search, options.Kafka = &services.SearchOptions{Product: services.SearchProduct(s.Search)}, s.Queue != none
	}
	cluster, err := launcher.Start(ctx, options)
	if errors.Is(err, launcher.ErrRunning) {
		return fmt.Errorf("%w; make cluster-stop ends it", err)
	} else if err != nil {
		return err
	}
	return s.describe(out, cluster)
}

func (s *startCommand) describe(out io.Writer, cluster *launcher.Cluster) error {
	fmt.Fprint(out, "\nThe cluster is serving.\n\n")
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, node := range cluster.Manifest().Nodes {
		fmt.Fprintf(table, "  %s\tpid %d\t%s\n", node.Name, node.PID, node.URL)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	// The secret may be the user's own, so the commands read it and nothing prints it.
	manifest := filepath.Join(s.Dir, launcher.ManifestFile)
	_, err := fmt.Fprintf(out, `
Try it:

  export DUNLIN_TOKEN_SECRET=$(awk -F'"' '/"token_secret"/ {print $4}' %[1]s)
  export DUNLIN_URL=%[2]s DUNLIN_TOKEN=$(%[3]s token alice --role admin)
  %[3]s status
  %[3]s chat

Logs are in %[4]s. make cluster-stop ends the cluster and deletes that folder.
`, manifest, cluster.Edges()[0].URL(), cluster.Binary, s.Dir)
	return err
}

func (s *stopCommand) Run(ctx context.Context, out io.Writer) error {
	stopped, err := launcher.Stop(ctx, s.Dir)
	if err != nil {
		return err
	}
	if stopped == 0 {
		fmt.Fprintln(out, "No cluster is running.")
	} else {
		fmt.Fprintf(out, "Stopped %d processes, and removed %s.\n", stopped, s.Dir)
	}
	return nil
}
