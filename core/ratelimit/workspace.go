package ratelimit

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// commandBytes is what a command weighs beyond its own size.
	commandBytes = 1 << 10
	// readsPerProcessor is how many of one workspace's reads run at once while another is active.
	readsPerProcessor = 16
	// readWait is how long a further one waits for its turn.
	readWait = 10 * time.Second
	// readTurn ends the turn of a read that is not done, so that those which wait for a
	// region or an object store that is down do not stop the workspace's others.
	readTurn = time.Second
)

// demand is the weight of what was asked for, whether or not it was refused.
type demand struct{ now, before int }

func (d *demand) recent() int { return d.now + d.before }

// tenant is what one workspace has lately asked of this core.
type tenant struct {
	demand
	second   int64 // the one that demand.now and commands are of
	commands int   // that were let through
	reads    chan struct{}
}

// tenantAt returns a workspace's account, brought up to a second. It needs mu.
func (l *Limiter) tenantAt(workspace string, second int64) *tenant {
	t := l.tenants[workspace]
	if t == nil {
		t = &tenant{second: second, reads: make(chan struct{}, readsPerProcessor*runtime.GOMAXPROCS(0))}
		l.tenants[workspace] = t
	}
	t.advance(second)
	return t
}

func (t *tenant) advance(second int64) {
	switch second - t.second {
	case 0:
		return
	case 1:
		t.demand = demand{before: t.now}
	default:
		t.demand = demand{}
	}
	t.second, t.commands = second, 0
}

// allowWorkspace counts a command of so many bytes against its workspace. It needs mu.
//
// No fixed rate suits both a core with one tenant and a core with a thousand. So beside that
// limit, when work piles up, those that ask most are refused before the core refuses everyone.
func (l *Limiter) allowWorkspace(workspace string, bytes int, now time.Time) error {
	elapsed := now.Sub(l.started)
	t := l.addDemand(workspace, commandBytes+bytes, elapsed)
	switch {
	case l.PerWorkspace > 0 && t.commands >= l.PerWorkspace:
		refusal := protocol.Errorf(protocol.CodeRateLimited, "the workspace has sent more than %d commands a second", l.PerWorkspace)
		refusal.RetryAfterMS = (time.Second - elapsed%time.Second).Milliseconds() + 1
		return refusal
	case len(l.tenants) > 1 && 2*t.recent() > l.busiest.recent() && l.Load.Sheds(overload.BusiestWorkspaces):
		return errOverShare()
	}
	t.commands++
	return nil
}

// Weigh counts the body of a command that was allowed before its size was known.
func (l *Limiter) Weigh(workspace string, bytes int) {
	if l.PerUser == 0 || bytes == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addDemand(workspace, bytes, time.Since(l.started))
}

// addDemand needs mu.
func (l *Limiter) addDemand(workspace string, weight int, elapsed time.Duration) *tenant {
	second := int64(elapsed / time.Second)
	t := l.tenantAt(workspace, second)
	t.now += weight
	if l.busiest.advance(second); t.recent() > l.busiest.recent() {
		l.busiest = t
	}
	return t
}

func errOverShare() error {
	return protocol.Errorf(protocol.CodeRateLimited, "the workspace is using more than its share of a busy server")
}

// StartRead waits for a workspace's turn to read, and returns what ends the turn. Reads add
// nothing to the backlog, so it is their number that leaves processors for other workspaces.
func (l *Limiter) StartRead(ctx context.Context, workspace string) (done func(), err error) {
	l.mu.Lock()
	t, shared := l.tenants[workspace], len(l.tenants) > 1
	l.mu.Unlock()
	if t == nil || !shared {
		return func() {}, nil
	}
	select {
	case t.reads <- struct{}{}:
	case <-time.After(readWait):
		return nil, errOverShare()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	end := sync.OnceFunc(func() { <-t.reads })
	overdue := time.AfterFunc(readTurn, end)
	return func() {
		overdue.Stop()
		end()
	}, nil
}
