package telemetry

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/internal/retry"
)

// A dependency is probed beside /readyz, so that one which hangs cannot make that slow.
const probeInterval, probeTimeout = 5 * time.Second, 3 * time.Second

// Need is how much a node depends on something.
type Need bool

// A node cannot do its job without what is Required. Without what is Optional it is degraded.
const (
	Required Need = true
	Optional Need = false
)

// Status sums a node's readiness up. Only OK and Degraded are ready.
type Status string

// The statuses.
const (
	Starting Status = "starting"
	OK       Status = "ok"
	Degraded Status = "degraded"
	Failing  Status = "failing"
	Draining Status = "draining"
)

// Readiness is the body of /readyz on the ops port.
type Readiness struct {
	Status       Status       `json:"status"`
	Dependencies []Dependency `json:"dependencies"`
}

// Ready reports whether the node can do its job.
func (r Readiness) Ready() bool { return r.Status == OK || r.Status == Degraded }

// Dependency is the state of one thing that a node uses.
type Dependency struct {
	Name     string `json:"name"`
	Required bool   `json:"required"`
	Up       bool   `json:"up"`
	Error    string `json:"error,omitempty"`
}

type check struct {
	name  string
	need  Need
	state func() error
}

// Depends adds a dependency whose state is known without waiting.
func (n *Node) Depends(name string, need Need, state func() error) {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.checks = append(n.checks, check{name, need, state})
}

// Probes adds a dependency that has to be asked, until the node drains.
func (n *Node) Probes(name string, need Need, probe func(context.Context) error) {
	if n == nil {
		return
	}
	var last atomic.Pointer[error]
	last.Store(new(errors.New("it has not answered yet")))
	n.Depends(name, need, func() error { return *last.Load() })
	n.probes.Go(func() {
		for n.running.Err() == nil {
			ctx, cancel := context.WithTimeout(n.running, probeTimeout)
			if err := probe(ctx); n.running.Err() == nil {
				last.Store(&err)
			}
			cancel()
			retry.Sleep(n.running, probeInterval, nil)
		}
	})
}

// Serving says that the node has started, and that it is draining once ctx has ended.
func (n *Node) Serving(ctx context.Context) {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.serving = ctx
	context.AfterFunc(ctx, n.cancel)
}

// Readiness says whether the node can do its job, and what it lacks.
func (n *Node) Readiness() Readiness {
	n.mu.Lock()
	checks, serving := slices.Clone(n.checks), n.serving
	n.mu.Unlock()
	r := Readiness{Status: OK}
	for _, c := range checks {
		dependency := Dependency{Name: c.name, Required: bool(c.need), Up: true}
		if err := c.state(); err != nil {
			dependency.Up, dependency.Error = false, err.Error()
			if c.need == Required {
				r.Status = Failing
			} else if r.Status == OK {
				r.Status = Degraded
			}
		}
		r.Dependencies = append(r.Dependencies, dependency)
	}
	if serving == nil {
		r.Status = Starting
	} else if serving.Err() != nil {
		r.Status = Draining
	}
	return r
}

func (n *Node) measureReadiness() {
	n.Gauge("ready", "1 if the node can do its job.", func() float64 { return Bit(n.Readiness().Ready()) })
	n.Gauges("dependency_up", "1 if a dependency works.", []string{"dependency", "need"}, func(emit Emit) {
		for _, dependency := range n.Readiness().Dependencies {
			need := "optional"
			if dependency.Required {
				need = "required"
			}
			emit(Bit(dependency.Up), dependency.Name, need)
		}
	})
}

// Bit is a truth as a gauge's value.
func Bit(truth bool) float64 {
	if truth {
		return 1
	}
	return 0
}
