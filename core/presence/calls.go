package presence

import (
	"context"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

// The calls between cores.
const (
	raiseCall  = "presence.raise"  // news, for the region's shared board
	readCall   = "presence.read"   // a question, to that board
	recallCall = "presence.recall" // a question, to the core's own memory
	wokenCall  = "presence.woken"  // news, for the core's watchers

	usersPerCall = 2000
)

type news struct {
	Workspace string
	Seen      Sightings
}

type question struct {
	Workspace string
	Users     []string
}

// handle serves a call whose body and answer are JSON.
func handle[In any](t *Tracker, name string, serve func(context.Context, In) (Sightings, error)) {
	t.Peers.Handle(name, func(ctx context.Context, body []byte) ([]byte, error) {
		var in In
		if err := protocol.Unmarshal(body, &in); err != nil {
			return nil, err
		}
		seen, err := serve(ctx, in)
		if err != nil {
			return nil, err
		}
		return protocol.Marshal(seen)
	})
}

func (t *Tracker) handleCalls() {
	handle(t, raiseCall, t.raiseHere)
	handle(t, readCall, t.readHere)
	handle(t, forgetCall, t.forgetHere)
	handle(t, recallCall, func(ctx context.Context, q question) (Sightings, error) {
		return t.own.Read(ctx, q.Workspace, q.Users)
	})
	handle(t, wokenCall, func(_ context.Context, woken news) (Sightings, error) {
		t.watches.hear(woken)
		return nil, nil
	})
}

func (t *Tracker) raiseHere(ctx context.Context, batch news) (Sightings, error) {
	if t.Shared == nil {
		return nil, nil
	}
	return nil, t.Shared.Raise(ctx, batch.Workspace, batch.Seen)
}

func (t *Tracker) readHere(ctx context.Context, q question) (Sightings, error) {
	if t.Shared == nil {
		return nil, protocol.Errorf(protocol.CodeUnavailable, "this region has no shared board")
	}
	return t.Shared.Read(ctx, q.Workspace, q.Users)
}

// atHome serves a call in a workspace's home region.
func atHome[In any](ctx context.Context, t *Tracker, workspace, name string, in In, here func(context.Context, In) (Sightings, error)) (seen Sightings, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	tenant, err := t.Workspaces.Get(ctx, workspace)
	if err != nil {
		return nil, err
	}
	home := tenant.Record().Placement.Home
	if home == t.Peers.LocalRegion() {
		return here(ctx, in)
	}
	body, err := protocol.Marshal(in)
	if err == nil {
		body, err = t.Peers.InRegion(ctx, home, name, body)
	}
	if err == nil {
		err = protocol.Unmarshal(body, &seen)
	}
	return seen, err
}

// everywhere makes a call to every core, and merges the answers of those that give one.
func (t *Tracker) everywhere(ctx context.Context, name string, in any) (Sightings, error) {
	body, err := protocol.Marshal(in)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	merged := make(Sightings)
	for _, answer := range t.Peers.Everywhere(ctx, name, body) {
		var seen Sightings
		if answer.Err == nil && protocol.Unmarshal(answer.Body, &seen) == nil {
			merged.merge(seen)
		}
	}
	return merged, nil
}

func (t *Tracker) share(ctx context.Context, batch news) error {
	_, err := atHome(ctx, t, batch.Workspace, raiseCall, batch, t.raiseHere)
	return err
}

// recent returns the sightings that the store may not have yet.
func (t *Tracker) recent(ctx context.Context, workspace string, users []string) (Sightings, error) {
	seen, _ := t.own.Read(ctx, workspace, users) // a memory cannot fail
	for step := range slices.Chunk(users, usersPerCall) {
		q := question{workspace, step}
		others, err := atHome(ctx, t, workspace, readCall, q, t.readHere)
		if err != nil {
			others, err = t.everywhere(ctx, recallCall, q)
		}
		if err != nil {
			return nil, err
		}
		seen.merge(others)
	}
	return seen, ctx.Err()
}
