package core

import (
	"cmp"
	"context"

	"github.com/dunlin-im/dunlin/core/search"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/store"
)

// SearchConfig configures search. The caller closes what it holds, after the core.
type SearchConfig struct {
	// Engine is the region's index. With none, search is off.
	Engine index.Engine
	// Sink, if set, takes changes in place of the engine. Whoever sets it runs a consumer
	// that hands them to a [search.Writer].
	Sink search.Sink
}

func (f *front) wireSearch(ctx context.Context, config Config) error {
	var indexer *search.Indexer
	if engine := config.Search.Engine; engine != nil {
		// The region's own epoch is at hand even while the home region is down.
		var deployment store.Deployment
		stored, err := config.Store.Get(ctx, deploymentName())
		if err := cmp.Or(err, deployment.UnmarshalVT(stored)); err != nil {
			return err
		}
		indexer = search.NewIndexer(search.IndexerConfig{
			Engine: engine, Sink: cmp.Or[search.Sink](config.Search.Sink, search.Writer{Engine: engine}), Chat: f.chat, Peers: f.peers,
			Registry: config.Store, Shards: f.shards.Count(), Load: f.shards.Load, Epoch: deployment.Epoch, Logger: config.Logger,
		})
		f.follow(indexer.Follow)
		f.run(indexer.Publish)
		f.run(indexer.Tend)
		f.compactor.Steps = append(f.compactor.Steps, indexer.Compact)
	}
	f.api.Search = search.NewService(f.chat, f.peers, indexer)
	return nil
}
