package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
)

const maxShards = 1024

type coreCommand struct {
	Listen     string `default:"127.0.0.1:7421" placeholder:"HOST:PORT" group:"Cluster" help:"Where edges and other cores connect (${default})."`
	Advertise  string `placeholder:"HOST:PORT" group:"Cluster" help:"Where they reach that port, if not there."`
	HomeRegion string `required:"" placeholder:"REGION" group:"Cluster" help:"The region where workspaces start. It is the same on every core, for good."`
	Shards     int    `default:"${shards}" group:"Cluster" help:"The region's shards. It counts only when the keyspace is new; use 256 for the largest regions."`
	Ledger     string `placeholder:"s3://BUCKET/PREFIX" group:"Cluster" help:"Where holds and erasures are recorded, for a restore. It is the same on every core, and is reached by --s3-endpoint. By default where it last was."`
	configurable
	logFlags
	opsFlags
	nodeFlags
	storageFlags
	featureFlags
}

func (c *coreCommand) Help() string { return serverHelp }

func (c *coreCommand) Run(ctx context.Context, streams console) (err error) {
	self, credentials, err := c.identify(protocol.NodeCore)
	if err = cmp.Or(err, checkRegion("--home-region", c.HomeRegion)); err != nil {
		return err
	}
	if c.Ledger != "" && !isS3(c.Ledger) {
		return errors.New("a core's --ledger must be s3://BUCKET/PREFIX, which every core can reach")
	}
	if c.Shards < 1 || c.Shards > maxShards {
		return fmt.Errorf("--shards must be from 1 to %d", maxShards)
	}
	logger := c.logger(streams.err).With("node", self.Name)
	watched, stopWatching, err := c.watch(self, logger)
	if err != nil {
		return err
	}
	defer stopWatching()
	listener, err := link.Listen(c.Listen, credentials)
	if err != nil {
		return err
	}
	defer listener.Close()
	if c.Advertise == "" && listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		return fmt.Errorf("--listen %s is every address of this machine: say with --advertise which one others should use", c.Listen)
	}
	self.RelayAddr = cmp.Or(c.Advertise, listener.Addr().String())

	storage, closeStorage, err := c.open(ctx, c.Region, logger)
	if err != nil {
		return err
	}
	at := &site{region: c.Region, storage: &c.storageFlags, logger: logger, closers: []func() error{closeStorage}}
	defer func() { err = errors.Join(err, at.close()) }()
	config := core.Config{Store: storage, Shards: c.Shards, Telemetry: watched}
	config.Ledger = new(c.ledgerPlaces(c.Ledger))
	if err := c.configure(ctx, at, &config); err != nil {
		return err
	}
	members, err := c.join(ctx, self, credentials, logger)
	if err != nil {
		return err
	}
	defer members.Leave()
	running, err := core.Join(ctx, core.ClusterConfig{
		Config:     config,
		HomeRegion: c.HomeRegion,
		Links:      link.Config{Gossip: members, Credentials: credentials, Logger: logger},
		Listener:   listener,
	})
	if err != nil {
		return err
	}
	watched.Serving(ctx)
	logger.Info("serving", "region", c.Region, "relay", self.RelayAddr, "gossip", members.Addr(), "version", version())
	<-ctx.Done()
	logger.Info("handing over")
	return within(ctx, stopTimeout, running.Close)
}
