package core

import (
	"context"
	"errors"

	"github.com/dunlin-im/dunlin/core/move"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
)

// Move copies a workspace from a stopped embedded server. It fills in config's Deployment, and
// first projects what that server's journal still holds, as its next start would.
func Move(ctx context.Context, config move.Config) (report move.Report, _ error) {
	stored, err := config.From.Get(ctx, store.DeploymentName())
	if err != nil {
		return report, err
	}
	if stored == nil {
		return report, errors.New("no server has used this data folder")
	}
	if config.Deployment, err = decodeDeployment(stored, embeddedRegion, embeddedRegion); err != nil {
		return report, err
	}
	if err := shard.Replay(ctx, config.From, int(config.Deployment.Shards)); err != nil {
		return report, err
	}
	return move.Run(ctx, config)
}
