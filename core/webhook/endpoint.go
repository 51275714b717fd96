package webhook

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/retry"
)

// maxInFlight bounds one core's requests to one webhook.
const maxInFlight = 16

// runOf names one run of a webhook in its workspace.
func runOf(hook workspace.Webhook) string { return fmt.Sprint(hook.ID, "\n", hook.Run) }

// endpoint is one run of a webhook, as all of a core's shards share it.
type endpoint struct {
	tenant *workspace.Workspace
	run    string
	// alive ends when the webhook is deleted or replayed.
	alive context.Context
	end   context.CancelFunc
	slots chan struct{}

	mu   sync.Mutex // guards the fields below
	hook workspace.Webhook
	// changed is closed, and replaced, when hook is. That ends every wait, since the
	// change may be the cure.
	changed   chan struct{}
	heldUntil time.Time
	// skipped is the latest position through which some shard's events were lost.
	skipped shard.Position
}

func newEndpoint(tenant *workspace.Workspace, hook workspace.Webhook) *endpoint {
	e := &endpoint{tenant: tenant, run: runOf(hook), slots: make(chan struct{}, maxInFlight), hook: hook, changed: make(chan struct{})}
	e.alive, e.end = context.WithCancel(context.Background())
	return e
}

func (e *endpoint) current() (_ workspace.Webhook, changed <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.hook, e.changed
}

func (e *endpoint) change(hook workspace.Webhook) {
	e.mu.Lock()
	defer e.mu.Unlock()
	close(e.changed)
	e.hook, e.changed, e.heldUntil = hook, make(chan struct{}), time.Time{}
}

func (e *endpoint) noteSkipped(through shard.Position) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.skipped = max(e.skipped, through)
}

// hold keeps every channel from trying for a while.
func (e *endpoint) hold(wait time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if until := time.Now().Add(wait); until.After(e.heldUntil) {
		e.heldUntil = until
	}
}

// acquire waits until an attempt may be made, and reports whether it may. If so, the
// caller releases it afterwards.
func (e *endpoint) acquire(ctx context.Context) bool {
	for ctx.Err() == nil && e.alive.Err() == nil {
		select {
		case e.slots <- struct{}{}:
		case <-ctx.Done():
			return false
		}
		e.mu.Lock()
		wait, changed := time.Until(e.heldUntil), e.changed
		if e.hook.Paused {
			wait = longestHold
		}
		e.mu.Unlock()
		if wait <= 0 {
			return true
		}
		e.release()
		retry.Sleep(ctx, wait, changed)
	}
	return false
}

func (e *endpoint) release() { <-e.slots }
