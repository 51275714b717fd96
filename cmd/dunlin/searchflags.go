package main

import (
	"context"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/search/bleveindex"
)

type searchFlags struct {
	Search bool `default:"true" negatable:"" help:"Keep a search index. An embedded server keeps it in its data folder."`
	elasticFlags
}

func (f *searchFlags) configureSearch(_ context.Context, at *site, config *core.Config) error {
	if !f.Search {
		return nil
	}
	if err := f.configureElastic(at, config); err != nil || config.Search.Engine != nil || at.data == "" {
		return err
	}
	engine := bleveindex.New(at.data.Search(), at.logger)
	config.Search.Engine, at.closers = engine, append(at.closers, engine.Close)
	return nil
}
