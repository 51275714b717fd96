package webhook

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	stateCall = "webhook.state"
	// stateTimeout keeps one silent core from hiding what the others know.
	stateTimeout = 5 * time.Second
)

// statesByRun is one core's part of the states of a workspace's webhooks.
type statesByRun map[string]protocol.WebhookState

// merge returns the state of two sets of channels together.
func merge(a, b protocol.WebhookState) protocol.WebhookState {
	if !a.Failing || (b.Failing && b.FailingSince < a.FailingSince) {
		a, b = b, a
	}
	a.Waiting += b.Waiting
	a.WaitingSince = min(cmp.Or(a.WaitingSince, b.WaitingSince), cmp.Or(b.WaitingSince, a.WaitingSince))
	a.SkippedThrough = max(a.SkippedThrough, b.SkippedThrough)
	a.Incomplete = a.Incomplete || b.Incomplete
	return a
}

func (f *follower) state() (state protocol.WebhookState) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, l := range f.lanes {
		own := l.failure
		own.WaitingSince, own.Waiting = l.current.ts, cmp.Or(l.next, &l.current).through-l.current.after
		state = merge(state, own)
	}
	return state
}

func (d *dispatcher) state(e *endpoint) (state protocol.WebhookState) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if f := d.active[e]; f != nil {
		state = f.state()
	}
	state.Incomplete = !d.joined[e]
	return state
}

// stateOf returns this core's part of an endpoint's state.
func (s *Service) stateOf(e *endpoint) (state protocol.WebhookState) {
	for d := range s.dispatchers.Range {
		state = merge(state, d.(*dispatcher).state(e))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	state.SkippedThrough = protocol.TS(e.skipped)
	return state
}

func (s *Service) onState(_ context.Context, workspace []byte) ([]byte, error) {
	states := make(statesByRun)
	for _, e := range s.endpointsOf(string(workspace)) {
		states[e.run] = s.stateOf(e)
	}
	return protocol.Marshal(states)
}

// states asks every core, and returns the state of each of a record's webhooks.
func (s *Service) states(ctx context.Context, id string, record *workspace.Record) []protocol.WebhookState {
	ctx, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	answers := s.Peers.Everywhere(ctx, stateCall, []byte(id))
	merged := make([]protocol.WebhookState, len(record.Webhooks))
	for _, region := range record.Placement.Regions {
		there := slices.DeleteFunc(slices.Clone(answers), func(a peers.Answer) bool { return a.Region != region })
		if len(there) == 0 {
			there = make([]peers.Answer, 1)
		}
		for _, answer := range there {
			var part statesByRun
			_ = protocol.Unmarshal(answer.Body, &part) // no answer has no state for any webhook
			for i, hook := range record.Webhooks {
				state, known := part[runOf(hook)]
				state.Incomplete = state.Incomplete || !known
				merged[i] = merge(merged[i], state)
			}
		}
	}
	return merged
}
