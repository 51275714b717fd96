package core

import (
	"context"

	"github.com/dunlin-im/dunlin/core/slack"
	"github.com/dunlin-im/dunlin/internal/netguard"
)

// ImportsConfig configures imports.
type ImportsConfig struct {
	// Rule says where an import may download files from.
	Rule netguard.Rule
}

// wireImports follows wireFiles.
func (f *front) wireImports(_ context.Context, config Config) error {
	f.api.Imports = slack.New(slack.Config{Region: f.region, Files: f.api.Files, Rule: config.Imports.Rule, WorkerName: f.name})
	if config.Files.Objects != nil {
		f.run(f.api.Imports.Run)
	}
	return nil
}
