package core

import (
	"cmp"
	"context"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/search"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/telemetry"
)

// SearchConfig configures search. The caller closes what it holds, after the core.
type SearchConfig struct {
	// Engine is the region's index. With none, search is off.
	Engine index.Engine
	// Queue, if set, returns a sink that takes changes in place of the engine, and whose
	// consumer hands them to the writer.
	Queue func(search.Writer) (search.Sink, error)
}

func (f *front) wireSearch(ctx context.Context, config Config) error {
	var indexer *search.Indexer
	var copies chat.Copies = search.Off{Registry: config.Store}
	if engine := config.Search.Engine; engine != nil {
		// The region's own epoch is at hand even while the home region is down.
		var deployment store.Deployment
		stored, err := config.Store.Get(ctx, store.DeploymentName())
		if err := cmp.Or(err, deployment.UnmarshalVT(stored)); err != nil {
			return err
		}
		writer := search.Writer{Engine: engine, Chat: f.chat}
		var sink search.Sink = writer
		if config.Search.Queue != nil {
			if sink, err = config.Search.Queue(writer); err != nil {
				return err
			}
		}
		indexer = search.NewIndexer(search.IndexerConfig{
			Engine: engine, Sink: sink, Chat: f.chat, Peers: f.peers,
			Registry: config.Store, Shards: f.shards.Count(), Load: f.shards.Load, Epoch: deployment.Epoch, Logger: config.Logger,
		})
		copies = indexer
		config.Telemetry.Probes("search", telemetry.Optional, func(ctx context.Context) error {
			_, err := engine.Generations(ctx)
			return err
		})
		f.follow(f.shards.Consumer("search", indexer.Follow))
		f.follow(indexer.Repay)
		f.run(indexer.Drop)
		f.run(indexer.Publish)
		f.run(indexer.Tend)
		f.compactor.Steps = append(f.compactor.Steps, indexer.Compact)
	}
	f.chat.Copies = append(f.chat.Copies, copies)
	f.api.Search = search.NewService(f.chat, f.peers, indexer)
	return nil
}
