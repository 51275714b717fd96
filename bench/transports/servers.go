package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
)

const oneProcessor = "GOMAXPROCS=1"

// server is a running process that relays messages within groups.
type server struct {
	name, address string
	pid           int
	// createGroup returns the new group's channel id.
	createGroup func(ctx context.Context, members []string) (string, error)
	token       func(user, channelID string) (string, error)
	// quit ends the process, and returns how many goroutines it had.
	quit func(context.Context) (int, error)
}

func withDunlin(ctx context.Context, options target.Options, use func(context.Context, server) error) error {
	options.Env = append(options.Env, oneProcessor)
	return target.Run(ctx, options, func(ctx context.Context, t *target.Target) error {
		backend, err := t.Client("backend", protocol.RoleServer, 0)
		if err != nil {
			return err
		}
		return use(ctx, server{
			name: "Dunlin", address: strings.TrimPrefix(t.Edges[0], "http://"), pid: t.Cores[0].PID(),
			createGroup: func(ctx context.Context, members []string) (string, error) {
				group, err := backend.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindGroup, Members: members})
				return group.ID, err
			},
			token: func(user, _ string) (string, error) { return t.Token(user) },
			quit:  t.Cores[0].Quit,
		})
	})
}

func withBaseline(ctx context.Context, use func(context.Context, server) error) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ports, err := process.FreePorts(1, process.Loopback)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "dunlin-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	address := process.Address(process.Loopback, ports[0])
	p := process.New(process.Command{
		Name: "baseline", Dir: dir, WorkDir: dir, Path: self, Args: []string{"-" + baselineFlag, address}, Env: []string{oneProcessor},
	})
	if err := p.Start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Kill()) }()
	if err := p.Await(ctx, func() error {
		if !strings.Contains(p.LogTail(), baselineGreeting) {
			return errors.New("it does not listen yet")
		}
		return nil
	}); err != nil {
		return err
	}
	return use(ctx, server{
		name: "untuned webtransport-go", address: address, pid: p.PID,
		createGroup: func(_ context.Context, members []string) (string, error) { return "group-of-" + members[0], nil },
		token:       func(_, channelID string) (string, error) { return channelID, nil },
		quit:        func(ctx context.Context) (int, error) { return target.Quit(ctx, p) },
	})
}

// pin keeps every thread of a process, and those that they start, on one core.
func pin(ctx context.Context, pid, core int) error {
	said, err := exec.CommandContext(ctx, "taskset", "--all-tasks", "--cpu-list", "--pid", strconv.Itoa(core), strconv.Itoa(pid)).CombinedOutput()
	if err != nil {
		return fmt.Errorf("pin a process to core %d: %w: %s", core, err, said)
	}
	return nil
}
