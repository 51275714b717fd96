// Package core wires a store to the packages below it, alone or as one of a
// cluster, and offers the whole to edges. It holds no rule of its own.
package core

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/telemetry"
)

// Config is what every core needs.
type Config struct {
	Store store.Store
	// Archive reads the region's cold files. With none, cold history cannot be read.
	Archive store.Archive
	// Shards counts only for a store that is new. Zero is DefaultShards.
	Shards int
	// RateLimit is commands a second for each user. Zero turns off every rate limit.
	RateLimit float64
	// WorkspaceRateLimit is commands a second for each workspace. Zero is no limit.
	WorkspaceRateLimit int
	// Now is the wall clock; nil is the real one.
	Now    func() time.Time
	Logger *slog.Logger
	// Telemetry may be nil.
	Telemetry *telemetry.Node

	People   PeopleConfig
	Files    FilesConfig
	Push     PushConfig
	Webhooks WebhooksConfig
	Search   SearchConfig
	Imports  ImportsConfig
	// Backup is nil in a cluster, and Ledger in an embedded server.
	Backup *BackupConfig
	Ledger *ledger.Config

	// dormant keeps a core from doing anything unasked.
	dormant bool
}

// newShards returns the store's shards, none of them served yet.
func (c Config) newShards(ctx context.Context, region, home string, projectDelay time.Duration) (*shard.Set, *store.Deployment, error) {
	deployment, err := fixDeployment(ctx, c.Store, cmp.Or(c.Shards, DefaultShards), region, home)
	if err != nil {
		return nil, nil, fmt.Errorf("check the store's deployment record: %w", err)
	}
	return c.shardsOf(deployment, projectDelay), deployment, nil
}

func (c Config) shardsOf(deployment *store.Deployment, projectDelay time.Duration) *shard.Set {
	config := shard.Config{Store: c.Store, Archive: c.Archive, Region: deployment.Region, Directory: new(directory.Directory), Load: new(overload.Gauge), Now: c.Now, Logger: c.Logger, Telemetry: c.Telemetry, ProjectDelay: projectDelay}
	if config.Now == nil {
		config.Now = time.Now
	}
	return shard.NewSet(config, int(deployment.Shards))
}
