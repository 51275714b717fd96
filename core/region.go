package core

import (
	"context"

	"github.com/dunlin-im/dunlin/core/jobs"
	"github.com/dunlin-im/dunlin/core/region"
)

// wireRegion leaves the region in f, for the features that are wired later.
func (f *front) wireRegion(_ context.Context, config Config) error {
	f.region = &region.Region{
		Name: f.peers.LocalRegion(), Shards: f.shards.Count(), Store: config.Store, Objects: config.Files.Objects,
		Chat: f.chat, Peers: f.peers, Workspaces: f.workspaces, Jobs: &jobs.Queue{Peers: f.peers, Now: f.shards.Now},
		Load: f.shards.Load, Now: f.shards.Now, Logger: config.Logger,
	}
	f.api.Region = f.region
	owner := region.NewOwner(f.region, f.shards)
	f.run(owner.KeepPolicies)
	f.follow(owner.Follow)
	return nil
}

// Region is what the tiering role works through, in the same process.
func (c *Embedded) Region() *region.Region { return c.front.region }
