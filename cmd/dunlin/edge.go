package main

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"time"

	"github.com/dunlin-im/dunlin/edge"
	"github.com/dunlin-im/dunlin/edge/uplink"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
)

// advertiseInterval is how often an edge checks what gossip says of it.
const advertiseInterval = 250 * time.Millisecond

type edgeCommand struct {
	DrainTime time.Duration `default:"30s" group:"Cluster" help:"How long to take over sending clients elsewhere, on SIGTERM."`
	ACMECache string        `default:"./dunlin-acme" placeholder:"DIR" group:"TLS" help:"Where to keep ACME's account and certificates (${default})."`
	// DropAnnouncements is for the test that gossip alone locates a session.
	DropAnnouncements bool `hidden:""`
	configurable
	logFlags
	opsFlags
	nodeFlags
	edgeFlags
	rateFlags
}

func (c *edgeCommand) Help() string { return serverHelp }

func (c *edgeCommand) Run(ctx context.Context, streams console) error {
	self, credentials, err := c.identify(protocol.NodeEdge)
	if err != nil {
		return err
	}
	if c.TokenSecret == "" && c.JWKSURL == "" {
		return errors.New("an edge must be able to check tokens: set DUNLIN_TOKEN_SECRET, or --jwks-url")
	}
	logger := c.logger(streams.err).With("node", self.Name)
	watched, stopWatching, err := c.watch(self, logger)
	if err != nil {
		return err
	}
	defer stopWatching()
	config, err := c.config(c.ACMECache, logger)
	if err != nil {
		return err
	}
	config.PerAddress = c.addressLimits(c.rateFlags)
	secrets, err := c.givenSecrets(logger)
	if err != nil {
		return err
	}
	if err := c.addTokens(ctx, &config, secrets); err != nil {
		return err
	}
	self.Draining = true // until it is ready, no other edge should list it
	members, err := c.join(ctx, self, credentials, logger)
	if err != nil {
		return err
	}
	defer members.Leave()
	cores := uplink.New(uplink.Config{Link: link.Config{Gossip: members, Credentials: credentials, Logger: logger}, Telemetry: watched, DropAnnouncements: c.DropAnnouncements})
	defer cores.Close()
	config.Name, config.Region, config.Peers = self.Name, self.Region, func() []protocol.Edge { return healthyEdges(members) }
	config.Telemetry = watched
	server, err := edge.Listen(config, cores)
	if err != nil {
		return err
	}
	watched.Serving(ctx)
	logger.Info("serving", "region", c.Region, "url", server.URL(), "gossip", members.Addr(), "version", version())
	advertise(ctx, server, members, logger)

	logger.Info("draining", "sessions", cores.Sessions())
	members.Update(func(self *gossip.Node) { self.Draining = true })
	return errors.Join(
		within(ctx, c.DrainTime+stopTimeout, func(ctx context.Context) error {
			server.Drain(ctx, c.DrainTime)
			return nil
		}),
		within(ctx, stopTimeout, server.Shutdown),
	)
}

// advertise keeps the edge's URLs, certificates and health in gossip until ctx ends.
func advertise(ctx context.Context, server *edge.Server, members *gossip.Cluster, logger *slog.Logger) {
	ticker := time.NewTicker(advertiseInterval)
	defer ticker.Stop()
	var told protocol.Edge
	for toldReady := false; ; {
		reached, err := server.Self()
		if ready := server.Ready() == nil; err != nil {
			logger.Error("cannot advertise this edge", "error", err)
		} else if ready != toldReady || !reflect.DeepEqual(reached, told) {
			told, toldReady = reached, ready
			members.Update(func(self *gossip.Node) { self.Edge, self.Draining = reached, !ready })
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func healthyEdges(members *gossip.Cluster) (edges []protocol.Edge) {
	for _, node := range members.Members() {
		if node.Role == protocol.NodeEdge && !node.Draining && node.Edge.URL != "" {
			edges = append(edges, node.Edge)
		}
	}
	return edges
}
