// Package process runs the servers of a local cluster as operating-system processes.
//
// Invariant: a signal reaches only the process that was started, and its children. A
// Process knows its start time as well as its id, so one that is read back from a file
// after its id has been reused counts as dead.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// pollInterval is how often a wait looks again.
const pollInterval = 20 * time.Millisecond

// Command says how to start a server.
type Command struct {
	Name string
	Path string
	Args []string
	// Env is added to this process's environment, unless OnlyEnv is set.
	Env     []string
	OnlyEnv bool
	// WorkDir and Account, if set, replace this process's own.
	WorkDir string
	Account *Account
	// Dir is the folder in which NAME.log gets the server's output, and NAME.pid says
	// which process it is.
	Dir string
	// Detach lets the server outlive this process. Otherwise, on Linux, it is killed
	// when this process ends, however that happens.
	Detach bool
	// Leftovers are files outside Dir that the server may make. They are removed when it
	// has been killed or stopped.
	Leftovers []string
}

// Account is a user of the system. Only root may run a command as another.
type Account struct{ UID, GID int }

// Identity names one process for all time.
type Identity struct {
	Name string `json:"name"`
	PID  int    `json:"pid"`
	// Started is the system's record of when the process began, in the system's own form.
	Started string `json:"started"`
}

// Process is a server that may be stopped and started again. It is not safe for
// concurrent use.
type Process struct {
	Identity
	Command Command

	// logStart is where the latest run's output begins in the log.
	logStart int64
	// reaped is closed once a tied process has been waited for.
	reaped chan struct{}
}

// New returns a process that is not yet running.
func New(command Command) *Process {
	return &Process{Identity: Identity{Name: command.Name}, Command: command}
}

// Start runs the command, and returns without waiting for it to serve.
func (p *Process) Start() error {
	if p.Alive() {
		return fmt.Errorf("start %s: it is running", p.Name)
	}
	p.reap()
	if err := p.start(); err != nil {
		return fmt.Errorf("start %s: %w", p.Name, err)
	}
	return nil
}

func (p *Process) start() error {
	if err := Supported(); err != nil {
		return err
	}
	log, err := os.OpenFile(p.LogPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil {
		return err
	}
	p.logStart = info.Size()

	cmd := exec.Command(p.Command.Path, p.Command.Args...)
	cmd.Dir, cmd.Env = p.Command.WorkDir, []string{}
	if !p.Command.OnlyEnv {
		cmd.Env = os.Environ()
	}
	cmd.Env = append(cmd.Env, p.Command.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = attributes(p.Command)
	if p.Command.Detach {
		if err := p.launch(cmd); err != nil {
			return err
		}
		return cmd.Process.Release()
	}

	// Linux kills a tied child when the thread that started it ends, so one goroutine
	// keeps that thread for the child's whole life.
	launched, reaped := make(chan error), make(chan struct{})
	p.reaped = reaped
	go func() {
		defer close(reaped)
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.launch(cmd)
		launched <- err
		if err == nil {
			_ = cmd.Wait() // servers are killed on purpose; their logs say how they ended
		}
	}()
	return <-launched
}

func (p *Process) launch(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	p.PID = cmd.Process.Pid
	p.Started = startTime(p.PID)
	if err := p.record(); err != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait() // nobody else could find it to stop it
		return err
	}
	return nil
}

// Alive reports whether the process is running or paused.
func (p *Process) Alive() bool {
	return p.PID > 0 && p.Started != "" && startTime(p.PID) == p.Started
}

// Pause freezes the process, as a long stall of its machine would.
func (p *Process) Pause() error { return p.signal(signalPause) }

// Resume wakes a paused process.
func (p *Process) Resume() error { return p.signal(signalResume) }

// Kill ends the process with no chance to clean up, and waits until it has gone.
func (p *Process) Kill() error {
	if err := p.signal(signalKill); err != nil && p.Alive() {
		return err
	}
	return p.awaitExit(context.Background())
}

// Stop asks the process to end, even a paused one, and waits until it has. If ctx ends
// first it kills the process, and says so.
func (p *Process) Stop(ctx context.Context) error {
	if err := errors.Join(p.signal(signalTerminate), p.Resume()); err != nil && p.Alive() {
		return err
	}
	if err := p.awaitExit(ctx); err != nil {
		return errors.Join(fmt.Errorf("%s did not stop when asked, and was killed: %w", p.Name, err), p.Kill())
	}
	return nil
}

func (p *Process) signal(s signal) error {
	if !p.Alive() {
		return fmt.Errorf("signal %s: it is not running", p.Name)
	}
	if err := send(p.PID, s); err != nil {
		return fmt.Errorf("signal %s: %w", p.Name, err)
	}
	return nil
}

func (p *Process) awaitExit(ctx context.Context) error {
	if err := Poll(ctx, func() (bool, error) { return !p.Alive(), nil }); err != nil {
		return err
	}
	p.reap()
	for _, path := range p.Command.Leftovers {
		_ = os.Remove(path) // it may never have been made
	}
	return nil
}

func (p *Process) reap() {
	if p.reaped != nil {
		<-p.reaped
	}
}

// Await returns once check, which says what is still missing, returns nil. It fails
// early, with the end of the log, if the process dies.
func (p *Process) Await(ctx context.Context, check func() error) error {
	var missing error
	err := Poll(ctx, func() (bool, error) {
		if !p.Alive() {
			return false, errors.New("it exited")
		}
		missing = check()
		return missing == nil, nil
	})
	if err != nil {
		return fmt.Errorf("wait for %s: %w\nits log ends:\n%s", p.Name, errors.Join(err, missing), p.LogTail())
	}
	return nil
}

// Poll calls done until it returns true or an error, or ctx ends.
func Poll(ctx context.Context, done func() (bool, error)) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
