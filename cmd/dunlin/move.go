package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/move"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/internal/datadir"
	"github.com/dunlin-im/dunlin/internal/link"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

// joinPatience is how long a move waits for the region's first core to set its keyspace up.
const joinPatience = 30 * time.Second

type moveCommand struct {
	Workspace  string      `arg:"" help:"The workspace to move, such as default."`
	Data       datadir.Dir `default:"${data}" placeholder:"DIR" help:"The data folder of the embedded server, which is stopped (${default})."`
	FromBucket string      `placeholder:"NAME" env:"-" group:"For s3://" help:"That server's --s3-bucket, if it had one. The endpoint and keys are the region's."`
	S3Bucket   string      `name:"s3-bucket" env:"DUNLIN_S3_BUCKET" placeholder:"NAME" group:"For s3://" help:"The region's bucket."`
	JSON       bool        `env:"-" help:"Print JSON."`
	s3Flags
	nodeFlags
	cassandraFlags
}

func (c *moveCommand) Help() string {
	return `It joins the running cluster as a tiering node of --region does, with credentials of that role and a name of its own. It is safe to run again.`
}

func (c *moveCommand) Run(ctx context.Context, streams console) (err error) {
	self, credentials, err := c.identify(protocol.NodeTiering)
	if err = cmp.Or(err, protocol.CheckID("the workspace", c.Workspace), c.Data.CheckRestored()); err != nil {
		return err
	}
	at := &site{logger: warningLogger(streams)}
	defer func() { err = errors.Join(err, at.close()) }()
	bar := progressBar{streams: streams}
	defer bar.clear()
	config := move.Config{Workspace: c.Workspace, ColdFolder: parquetv1.Prefix(c.Workspace), Progress: bar.draw}
	if err := c.openEnds(ctx, at, &config); err != nil {
		return err
	}
	storage, err := c.openCassandra(ctx, c.Region, at.logger)
	if err != nil {
		return err
	}
	at.closers = append(at.closers, storage.Close)
	members, err := c.join(ctx, self, credentials, at.logger)
	if err != nil {
		return err
	}
	defer members.Leave()
	joining, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	node, err := core.JoinAsCaller(joining, core.Config{Store: storage, Logger: at.logger}, link.Config{Gossip: members, Credentials: credentials, Logger: at.logger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, within(ctx, stopTimeout, node.Close)) }()
	if node.Cores() == 0 {
		return errors.New("no core of the cluster was reached: give --join the gossip ports of some")
	}
	config.To = node.Region()
	report, err := core.Move(ctx, config)
	if bar.clear(); err != nil {
		return err
	}
	return c.print(streams, report)
}

// openEnds opens the server's store and objects, and the region's bucket.
func (c *moveCommand) openEnds(ctx context.Context, at *site, config *move.Config) error {
	if _, err := os.Stat(c.Data.Store()); err != nil {
		return fmt.Errorf("%s is not a server's data folder: %w", c.Data, err)
	}
	source, err := pebblestore.Open(c.Data.Store(), pebblestore.Options{Logger: at.logger})
	if errors.Is(err, pebblestore.ErrLocked) {
		return fmt.Errorf("a server is using %s: stop it for the move", c.Data)
	} else if err != nil {
		return err
	}
	config.From, at.closers = source, append(at.closers, source.Close)
	place := c.Data.Objects()
	if c.FromBucket != "" {
		place = s3Scheme + c.FromBucket
	}
	if config.FromObjects, err = c.viewAt(ctx, at, place); err == nil && c.S3Bucket != "" {
		config.ToObjects, err = c.viewAt(ctx, at, s3Scheme+c.S3Bucket)
	}
	return err
}

func (c *moveCommand) print(streams console, report move.Report) error {
	if c.JSON {
		return printJSON(streams, report)
	}
	count := func(n int64, noun string) string {
		return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
	}
	_, err := fmt.Fprintf(streams.out, "Moved and read back %s, %s, %s and %s (%s). Region %s now serves the workspace.\n",
		count(report.Channels, "channel"), count(report.Members, "membership"), count(report.HotEvents, "hot event"),
		count(report.Objects, "object"), humanize.Bytes(uint64(report.Bytes)), c.Region)
	if report.ExportsLeft > 0 {
		fmt.Fprintf(streams.out, "%s stayed behind.\n", count(report.ExportsLeft, "stored export"))
	}
	fmt.Fprintf(streams.out, "%s still has all of it, and no later erasure or retention reaches that copy.\n", c.Data)
	return err
}
