// Command lossy connects Go SDK clients to an embedded server with TLS, over a link that
// delays and drops IP packets, and compares WebTransport with WebSocket: the time to a
// first message, delays, and the stall when the clients' address changes. It fails if a
// message is lost, doubled or reordered, and prints a Markdown table.
//
// It runs in a network namespace of its own, so it needs Linux with user namespaces,
// /dev/net/tun and the ip command.
//
//	go run ./lossy -bin PATH_TO_DUNLIN [-round-trip 150ms] [-loss 0.02]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
)

// insideVariable is set for the copy of this program that is in the namespace.
const insideVariable = "LOSSY_IN_NAMESPACE"

func main() { command.Main("lossy", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	options := target.Options{TLS: true}
	flags := flag.NewFlagSet("lossy", flag.ExitOnError)
	options.Register(flags)
	roundTrip := flags.Duration("round-trip", 150*time.Millisecond, "the link's delay, half in each direction")
	loss := flags.Float64("loss", 0.02, "the share of packets dropped in each direction")
	clients := flags.Int("clients", 40, "how many use each transport")
	steady := flags.Duration("for", 20*time.Second, "how long delays are measured")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 || options.Cluster || *clients < 1 || *loss < 0 || *loss >= 1 {
		return errors.New("there are no arguments but flags and no cluster, -clients must be positive, and -loss from 0 to below 1")
	}
	if os.Getenv(insideVariable) == "" {
		return runInNamespace(ctx, args, out)
	}
	link, err := openLink(ctx, *roundTrip/2, *loss)
	if err != nil {
		return err
	}
	defer link.close()
	return target.Run(ctx, options, func(ctx context.Context, t *target.Target) error {
		return compare(ctx, t, link, *clients, *steady, out)
	})
}

func runInNamespace(ctx context.Context, args []string, out io.Writer) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	inner := exec.CommandContext(ctx, self, args...)
	inner.Env, inner.Stdout, inner.Stderr = append(os.Environ(), insideVariable+"=1"), out, os.Stderr
	inner.Cancel = func() error { return inner.Process.Signal(os.Interrupt) }
	inner.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := inner.Run(); err != nil {
		return fmt.Errorf("run in a new network namespace: %w", err)
	}
	return nil
}
