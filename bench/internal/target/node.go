package target

import (
	"fmt"
	"sync"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// Node is one process of a target. It knows whether its death was meant.
type Node struct {
	Name, Region string

	mu      sync.Mutex // guards the fields below
	process *process.Process
	killed  bool
}

func (t *Target) add(p *process.Process, region string) *Node {
	node := &Node{Name: p.Name, Region: region, process: p}
	t.nodes = append(t.nodes, node)
	return node
}

// Kill ends the process with SIGKILL, and waits for it.
func (n *Node) Kill() error {
	return n.locked(func() error {
		n.killed = true
		return n.process.Kill()
	})
}

// Pause freezes the process with SIGSTOP.
func (n *Node) Pause() error { return n.locked(n.process.Pause) }

// Resume wakes a paused process.
func (n *Node) Resume() error { return n.locked(n.process.Resume) }

// PID returns the id of the process.
func (n *Node) PID() int { return n.identity().PID }

func (n *Node) start() error {
	return n.locked(func() error {
		n.killed = false
		return n.process.Start()
	})
}

func (n *Node) check() error {
	return n.locked(func() error {
		if n.killed || n.process.Alive() {
			return nil
		}
		return fmt.Errorf("%s ended by itself; its log ends:\n%s", n.Name, n.process.LogTail())
	})
}

func (n *Node) identity() process.Identity {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process.Identity
}

func (n *Node) locked(do func() error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return do()
}
