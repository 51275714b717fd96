package core

import (
	"context"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/exports"
	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/retention"
)

func (l leaves) newRegion(config Config, service *chat.Service) *region.Region {
	return &region.Region{
		Name: l.peers.LocalRegion(), Shards: l.shards.Count(), Store: config.Store, Objects: config.Files.Objects,
		Chat: service, Peers: l.peers, Workspaces: l.workspaces, Jobs: &jobs.Queue{Peers: l.peers, Now: l.shards.Now, Telemetry: config.Telemetry},
		Ledger: ledger.None(), Load: l.shards.Load, Now: l.shards.Now, Logger: config.Logger, Telemetry: config.Telemetry,
	}
}

// wireRegion leaves the region in f, for the features that are wired later.
func (f *front) wireRegion(_ context.Context, config Config) error {
	f.region = f.newRegion(config, f.chat)
	f.api.Region = f.region
	retention.Serve(f.region)
	exports.Service{Region: f.region}.Serve()
	owner := region.NewOwner(f.region, f.shards)
	f.run(owner.KeepPolicies)
	f.follow(owner.Follow)
	f.compactor = region.NewCompactor(f.region, f.shards)
	f.run(f.compactor.Run)
	return nil
}

// Region is what the tiering role works through, in the same process.
func (c *Embedded) Region() *region.Region { return c.front.region }
