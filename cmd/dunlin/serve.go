package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/edge"
	"github.com/dunlin-im/dunlin/internal/datadir"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/sample"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering"
)

// welcomeTokenLife is how long the link that serve prints keeps its user signed in.
const welcomeTokenLife = 7 * 24 * time.Hour

type serveCommand struct {
	Data   datadir.Dir `default:"${data}" placeholder:"DIR" help:"Where everything is stored (${default})."`
	Sample bool        `help:"Put a short sample conversation in the default workspace, if it has no public channel yet."`
	Ledger string      `placeholder:"PLACE" help:"Where holds and erasures are recorded for a restore, from the first backup on: a folder, or s3://BUCKET/PREFIX. By default where it last was; at first beside the data folder, or in --s3-bucket."`
	configurable
	logFlags
	opsFlags
	edgeFlags
	featureFlags
	moverFlags
}

func (c *serveCommand) Help() string {
	return serverHelp + " Without --token-secret, one is generated and kept in the data folder."
}

func (c *serveCommand) Run(ctx context.Context, streams console) error {
	logger := c.logger(streams.err)
	config, err := c.config(c.Data.Certificates(), logger)
	if err != nil {
		return err
	}
	config.PerAddress = c.addressLimits(c.rateFlags)
	places, err := c.ledgerConfig()
	if err = errors.Join(err, c.Data.CheckRestored(), c.Data.CheckVersion()); err != nil {
		return err
	}
	exposed, err := c.Data.MakePrivate()
	if err != nil {
		return err
	}
	if len(exposed) > 0 {
		logger.Warn("other users had access to the data, and now have none", "paths", exposed)
	}
	watched, stopWatching, err := c.watch(gossip.Node{Role: protocol.NodeEmbedded, Name: "local", Region: "local"}, logger)
	if err != nil {
		return err
	}
	defer stopWatching()
	config.Telemetry = watched
	storage, err := pebblestore.Open(c.Data.Store(), pebblestore.Options{Logger: logger})
	if errors.Is(err, pebblestore.ErrLocked) {
		return fmt.Errorf("another server is already using %s: stop it, or give this one its own --data", c.Data)
	}
	if err != nil {
		return err
	}
	storage.Measure(watched)
	at, coreConfig := &site{data: c.Data, logger: logger, closers: []func() error{storage.Close}}, core.Config{Store: storage, Telemetry: watched}
	if err := c.configure(ctx, at, &coreConfig); err != nil {
		return errors.Join(err, at.close())
	}
	secrets, err := c.secrets(logger)
	if err != nil {
		return errors.Join(err, at.close())
	}
	c.configureBackup(ctx, at, storage, secrets, places, &coreConfig)
	moving, err := c.moverConfig(coreConfig.Files.Objects)
	if err != nil {
		return errors.Join(err, at.close())
	}
	running, err := core.Open(ctx, coreConfig)
	if err != nil {
		return errors.Join(err, at.close())
	}
	stopTiering := tiering.Start(ctx, running.Region(), tiering.Config{Name: running.Region().Name, Mover: moving})
	err = c.serve(ctx, config, secrets, running, streams.out, logger)
	stopTiering()
	if stuck := within(ctx, stopTimeout, running.Close); stuck != nil {
		return errors.Join(err, stuck)
	}
	if err = errors.Join(err, at.close()); err == nil {
		logger.Info("stopped")
	}
	return err
}

// serve runs the edge until ctx ends.
func (c *serveCommand) serve(ctx context.Context, config edge.Config, secrets *token.Secrets, running *core.Embedded, out io.Writer, logger *slog.Logger) error {
	if err := c.addTokens(ctx, &config, secrets); err != nil {
		return err
	}
	owner := protocol.Identity{Workspace: protocol.DefaultWorkspace, User: loginName(), Role: protocol.RoleAdmin}
	if c.Sample {
		if err := sample.Fill(ctx, running.ServeREST, owner); err != nil {
			return fmt.Errorf("add the sample conversation: %w", err)
		}
	}
	server, err := edge.Listen(config, running)
	if err != nil {
		return err
	}
	url := cmp.Or(c.PublicURL, server.URL())
	link, err := signInLink(url, secrets.Current(), owner, time.Now(), welcomeTokenLife)
	if err = errors.Join(err, c.Data.Post(datadir.Notice{URL: url, OwnSecret: c.TokenSecret != ""})); err == nil {
		config.Telemetry.Serving(ctx)
		logger.Info("serving", "url", url, "listen", server.Addr().String(), "data", c.Data, "version", version())
		c.printWelcome(out, url, link, owner.User)
		<-ctx.Done()
		logger.Info("stopping")
	}
	return errors.Join(err, within(ctx, stopTimeout, server.Shutdown))
}

func (c *serveCommand) printWelcome(out io.Writer, url, link, owner string) {
	where, data := "in this folder", ""
	if c.Data != defaultData {
		data = " --data " + strconv.Quote(string(c.Data))
	}
	if c.TokenSecret != "" {
		where += ", with DUNLIN_TOKEN_SECRET set"
	}
	browser, invitation := "", ""
	if !c.NoPages {
		browser = fmt.Sprintf("\nTo chat in a browser as %s, an admin, open this link. It works once, within an hour:\n  %s\n", owner, link)
		invitation = "\n  dunlin token carol --link" + data
	}
	fmt.Fprintf(out, `
Dunlin is listening on %[1]s
%[4]s
In other terminals, %[2]s:%[5]s
  dunlin chat @bob --user alice%[3]s
  dunlin chat @alice --user bob%[3]s

For your own app, "dunlin token USER%[3]s" prints a token,
and %[1]s/openapi.json describes the API. Ctrl-C stops the server.

`, url, where, data, browser, invitation)
}
