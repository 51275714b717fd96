//go:build linux || darwin

package process

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const patience = time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// startServer runs a script, and then a process that waits to be ended.
func startServer(t *testing.T, script string, detach bool) *Process {
	t.Helper()
	p := New(Command{Name: "server", Path: "sh", Args: []string{"-c", script + "; echo ready; exec tail -f /dev/null"}, Dir: t.TempDir(), Detach: detach})
	check(t, p.Start())
	t.Cleanup(func() { check(t, p.Kill()) })
	check(t, p.AwaitOutput(bounded(t), "ready"))
	return p
}

func TestAPausedProcessStopsAndStartsAgain(t *testing.T) {
	for name, detach := range map[string]bool{"tied": false, "detached": true} {
		t.Run(name, func(t *testing.T) {
			p := startServer(t, "true", detach)
			if err := p.Start(); err == nil {
				t.Error("a running process was started again")
			}
			check(t, p.Pause())
			check(t, p.Stop(bounded(t)))
			if p.Alive() || p.Pause() == nil {
				t.Error("a stopped process counts as alive")
			}
			check(t, p.Start())
			check(t, p.AwaitOutput(bounded(t), "ready"))
			if output := p.Output(); output != "ready\n" {
				t.Errorf("the second run's output is %q", output)
			}
		})
	}
}

func TestStopKillsAProcessThatWillNotEnd(t *testing.T) {
	p := startServer(t, "trap '' TERM", false)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := p.Stop(ended); err == nil || p.Alive() {
		t.Errorf("Stop gave %v, and alive is %v", err, p.Alive())
	}
}

func TestAwaitReportsTheLogOfAProcessThatExits(t *testing.T) {
	p := New(Command{Name: "server", Path: "sh", Args: []string{"-c", "echo the port is taken"}, Dir: t.TempDir()})
	check(t, p.Start())
	if err := p.AwaitOutput(bounded(t), "ready"); err == nil || !strings.Contains(err.Error(), "the port is taken") {
		t.Errorf("got %v", err)
	}
	check(t, p.Kill())
}

func TestAReusedIDIsNeverSignalled(t *testing.T) {
	bystander := startServer(t, "true", false)
	earlier := New(Command{Name: "earlier", Dir: bystander.Command.Dir})
	earlier.PID, earlier.Started = bystander.PID, "long ago"
	check(t, earlier.record())
	check(t, os.WriteFile(filepath.Join(earlier.Command.Dir, "torn.pid"), nil, 0o600))

	running, err := Running(earlier.Command.Dir)
	check(t, err)
	if len(running) != 1 || running[0].Identity != bystander.Identity {
		t.Errorf("found %+v, want only %+v", running, bystander.Identity)
	}
	check(t, earlier.Kill())
	if !bystander.Alive() {
		t.Error("the id's new holder was killed")
	}
}

func TestLockExcludes(t *testing.T) {
	dir := t.TempDir()
	held, err := Lock(t.Context(), dir)
	check(t, err)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Lock(ended, dir); err == nil {
		t.Error("a held lock was taken")
	}
	check(t, held.Close())
	held, err = Lock(ended, dir)
	check(t, err)
	check(t, held.Close())
}

func TestAPortInUseIsNotFree(t *testing.T) {
	ports, err := FreePorts(1, Loopback)
	check(t, err)
	socket, err := net.ListenPacket("udp", Address(Loopback, ports[0]))
	check(t, err)
	defer socket.Close()
	if tryPort(ports[0], []string{Loopback}) == nil {
		t.Error("a port that is bound for UDP counts as free")
	}
}

func TestRunReportsAToolsLastWords(t *testing.T) {
	if err := Run(exec.Command("sh", "-c", "echo no such jar; exit 3")); err == nil || !strings.Contains(err.Error(), "no such jar") {
		t.Errorf("got %v", err)
	}
}

func TestAPortIsNotGivenOutTwice(t *testing.T) {
	given := map[int]bool{}
	for range 500 {
		ports, err := FreePorts(1, Loopback)
		check(t, err)
		if given[ports[0]] {
			t.Fatalf("%d was given out again", ports[0])
		}
		given[ports[0]] = true
	}
}
