package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/internal/datadir"
)

// featureFlags are those that serve and core share.
type featureFlags struct {
	rateFlags
	workspaceLimitFlags
	peopleFlags
	fileFlags
	coldFlags
	pushFlags
	webhookFlags
	searchFlags
	importFlags
}

// site is where a core runs.
type site struct {
	// data is empty in a cluster, and region and storage are in an embedded server.
	data    datadir.Dir
	region  string
	storage *storageFlags
	logger  *slog.Logger
	// closers run last first, once the core has stopped.
	closers []func() error
}

func (s *site) close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// configure opens what the features need. The caller closes the site, even after an error.
func (f *featureFlags) configure(ctx context.Context, at *site, config *core.Config) error {
	config.RateLimit, config.WorkspaceRateLimit, config.Logger = f.RateLimit, int(f.WorkspaceRateLimit), at.logger
	for _, configure := range []func(context.Context, *site, *core.Config) error{
		f.configurePeople, f.configureFiles, f.configureCold, f.configurePush, f.configureWebhooks, f.configureSearch, f.configureImports,
	} {
		if err := configure(ctx, at, config); err != nil {
			return err
		}
	}
	return nil
}
