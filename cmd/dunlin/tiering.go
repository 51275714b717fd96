package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering"
)

type tieringCommand struct {
	Node tieringNodeCommand `cmd:"" default:"withargs" help:"Run a cluster's tiering node. \"dunlin tiering\" alone does the same."`
	Run  tieringRunCommand  `cmd:"" help:"Apply retention and move old history to cold files now."`
}

type tieringNodeCommand struct {
	configurable
	logFlags
	opsFlags
	nodeFlags
	cassandraFlags
	fileFlags
	coldFlags
	moverFlags
}

func (c *tieringNodeCommand) Help() string { return serverHelp }

func (c *tieringNodeCommand) Run(ctx context.Context, streams console) (err error) {
	self, credentials, err := c.identify(protocol.NodeTiering)
	if err != nil {
		return err
	}
	logger := c.logger(streams.err).With("node", self.Name)
	watched, stopWatching, err := c.watch(self, logger)
	if err != nil {
		return err
	}
	defer stopWatching()
	storage, err := c.openCassandra(ctx, c.Region, logger)
	if err != nil {
		return err
	}
	at := &site{region: c.Region, logger: logger, closers: []func() error{storage.Close}}
	defer func() { err = errors.Join(err, at.close()) }()
	config := core.Config{Store: storage, Logger: logger, Telemetry: watched}
	if err := c.configureFiles(ctx, at, &config); err != nil {
		return err
	}
	moving, err := c.moverConfig(config.Files.Objects)
	if err = cmp.Or(err, c.configureCold(ctx, at, &config)); err != nil {
		return err
	}
	members, err := c.join(ctx, self, credentials, logger)
	if err != nil {
		return err
	}
	defer members.Leave()
	running, err := core.JoinAsCaller(ctx, config, link.Config{Gossip: members, Credentials: credentials, Logger: logger})
	if err != nil {
		return err
	}
	stopTiering := tiering.Start(ctx, running.Region(), tiering.Config{Name: self.Name, Mover: moving})
	watched.Serving(ctx)
	logger.Info("serving", "region", c.Region, "gossip", members.Addr(), "version", version())
	<-ctx.Done()
	logger.Info("stopping")
	stopTiering()
	return within(ctx, stopTimeout, running.Close)
}
