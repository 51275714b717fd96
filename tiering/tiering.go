// Package tiering is the work that a region does beside chat: moving old history to cold
// files, retention, erasure and exports. It runs inside an embedded server, and as a role
// of its own in a cluster.
//
// Invariant: it changes a channel only by a command to the channel's owner.
package tiering

import (
	"context"
	"sync"

	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/tiering/erasure"
	"github.com/dunlin-im/dunlin/tiering/export"
	"github.com/dunlin-im/dunlin/tiering/mover"
)

// Config configures [Start].
type Config struct {
	// Name is this node's. It is the same after a restart.
	Name   string
	Mover  mover.Config
	Export export.Limits
}

// tasks returns what runs for as long as the role does.
func tasks(r *region.Region, config Config) []func(context.Context) {
	moving := mover.New(r, config.Name, config.Mover)
	return []func(context.Context){
		moving.Serve,
		moving.KeepSchedule,
		export.Exporter{Region: r, Name: config.Name, Limits: config.Export}.Run,
		erasure.Eraser{Region: r, Name: config.Name, Purge: moving.Purge}.Run,
	}
}

// Start begins the role's work. stop ends it and waits, and is called before the region closes.
func Start(ctx context.Context, r *region.Region, config Config) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, task := range tasks(r, config) {
		running.Go(func() { task(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// FinishErasures does that part of the role's work alone, and returns when no more of it can
// be done now. It is for a region that serves nobody yet.
func FinishErasures(ctx context.Context, r *region.Region, config Config) ([]erasure.Outcome, error) {
	return erasure.Eraser{Region: r, Name: config.Name, Purge: mover.New(r, config.Name, config.Mover).Purge}.Finish(ctx)
}
