package target

import (
	"bytes"
	"context"
	"os"
	"syscall"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// Quit ends a Go program with SIGQUIT, and returns how many goroutines it then lists.
func Quit(ctx context.Context, p *process.Process) (goroutines int, err error) {
	running, err := os.FindProcess(p.PID)
	if err != nil {
		return 0, err
	}
	if err := running.Signal(syscall.SIGQUIT); err != nil {
		return 0, err
	}
	if err := process.Poll(ctx, func() (bool, error) { return !p.Alive(), nil }); err != nil {
		return 0, err
	}
	log, err := os.ReadFile(p.LogPath())
	return bytes.Count(log, []byte("\ngoroutine ")), err
}

// Quit is [Quit] for a node.
func (n *Node) Quit(ctx context.Context) (goroutines int, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.killed = true
	return Quit(ctx, n.process)
}
