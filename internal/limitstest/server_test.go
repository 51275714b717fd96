//go:build cluster && linux

package limitstest

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
)

// A trial's server is killed past memoryCap MiB, and its calls fail after patience.
const (
	memoryCap = 320
	patience  = 90 * time.Second
)

func TestLimits(t *testing.T) {
	binary := must(launcher.Build(t.Context(), t.TempDir()))(t)
	for _, tried := range trials() {
		if tried.run != nil {
			t.Run(strings.ReplaceAll(tried.what, "/", ""), func(t *testing.T) {
				t.Parallel()
				c := serve(t, binary, tried)
				c.do("POST /v1/channels", `{"kind":"public","id":"c","members":["ann"]}`)
				tried.run(c)
				c.do("GET /v1/channels/c", "")
			})
		}
	}
}

func serve(t *testing.T, binary string, tried trial) *client {
	dir, address := t.TempDir(), process.Address(process.Loopback, must(process.FreePorts(1, process.Loopback))(t)[0])
	if tried.flags == nil {
		tried.flags = []string{"--rate-limit=0"}
	}
	server := process.New(process.Command{
		Name: "server", Path: binary, Dir: dir, WorkDir: dir, OnlyEnv: true, Env: []string{"DUNLIN_TOKEN_SECRET=" + secret, "GOMAXPROCS=2"},
		Args: append([]string{"serve", "--listen", address, "--no-webtransport"}, tried.flags...),
	})
	must(0, server.Start())(t)
	t.Cleanup(func() { _ = server.Kill() })
	proc := must(procfs.NewProc(server.PID))(t)
	spent := func() time.Duration { return time.Duration(must(proc.Stat())(t).CPUTime() * float64(time.Second)) }

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	var watching sync.WaitGroup
	watching.Go(func() { capMemory(ctx, t, server, proc, cmp.Or(tried.memory, memoryCap)) })
	transport := &http.Transport{ExpectContinueTimeout: patience}
	t.Cleanup(func() {
		cancel()
		watching.Wait()
		transport.CloseIdleConnections()
	})
	c := client{t: t, ctx: ctx, address: address, http: &http.Client{Transport: transport}, spent: spent}.as("ann", protocol.RoleAdmin)
	for poll := time.Tick(5 * time.Millisecond); c.call("GET "+protocol.ReadyPath, "").Code != taken; <-poll {
		if ctx.Err() != nil || !server.Alive() {
			t.Fatalf("the server did not start: %s", readAll(t, server.LogPath()))
		}
	}
	return c
}

// capMemory looks at the server's peak until ctx ends, and once more then.
func capMemory(ctx context.Context, t *testing.T, server *process.Process, proc procfs.Proc, mebibytes uint64) {
	for poll := time.Tick(20 * time.Millisecond); ; <-poll {
		ended := ctx.Err() != nil
		status, err := proc.NewStatus()
		switch peak := status.VmHWM >> 20; {
		case err != nil || peak == 0 && ended:
			t.Errorf("the server's memory cannot be read: %v", err)
		case peak > mebibytes:
			t.Errorf("the server reached %d MiB, past its cap of %d", peak, mebibytes)
			_ = server.Kill()
		case ended:
			t.Logf("the server's peak was %d MiB", peak)
		default:
			continue
		}
		return
	}
}
