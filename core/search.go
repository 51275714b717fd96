package core

import (
	"context"

	"github.com/dunlin-im/dunlin/core/search"
	"github.com/dunlin-im/dunlin/core/search/index"
)

// SearchConfig configures search. The caller closes what it holds, after the core.
type SearchConfig struct {
	// Engine is the region's index. With none, search is off.
	Engine index.Engine
	// Sink, if set, takes changes in place of the engine. Whoever sets it runs a consumer
	// that hands them to a [search.Writer].
	Sink search.Sink
}

func (f *front) wireSearch(context.Context, Config) error { return nil }
