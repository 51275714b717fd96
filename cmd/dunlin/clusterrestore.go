package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/backup"
	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

// damageShown is how many damaged channels an error names.
const damageShown = 10

type clusterRestoreCommand struct {
	Begin  clusterRestoreBegin  `cmd:"" help:"Create a region's empty tables, for a Cassandra snapshot to be loaded into. No node starts on them until finish."`
	Finish clusterRestoreFinish `cmd:"" help:"Check what was loaded, change the epoch, and apply the ledger's holds, retention and erasures."`
}

// restoredRegion says which keyspace is being restored.
type restoredRegion struct {
	Region string `required:"" help:"The region to restore. Each needs its own run."`
	cassandraFlags
}

func (r *restoredRegion) with(ctx context.Context, streams console, use func(*site, store.Store) error) (err error) {
	if err := checkRegion("--region", r.Region); err != nil {
		return err
	}
	at := &site{region: r.Region, logger: warningLogger(streams)}
	storage, err := r.openCassandra(ctx, r.Region, at.logger)
	if err != nil {
		return err
	}
	at.closers = append(at.closers, storage.Close)
	defer func() { err = errors.Join(err, at.close()) }()
	return use(at, storage)
}

type clusterRestoreBegin struct{ restoredRegion }

func (c *clusterRestoreBegin) Run(ctx context.Context, streams console) error {
	return c.with(ctx, streams, func(_ *site, storage store.Store) error {
		if err := core.BeginRestore(ctx, storage); err != nil {
			return err
		}
		_, err := fmt.Fprintf(streams.out, "Load every node's snapshot of every table into %s, and then run \"dunlin cluster restore finish\".\n", c.keyspace(c.Region))
		return err
	})
}

type clusterRestoreFinish struct {
	restoredRegion
	ledgerFlags
	AcceptDamage bool   `env:"-" help:"Go on even if some channels lack events or cold files."`
	S3Bucket     string `name:"s3-bucket" env:"DUNLIN_S3_BUCKET" placeholder:"NAME" group:"For s3://" help:"The region's bucket, as it was at the snapshot."`
	s3Flags
}

func (c *clusterRestoreFinish) Help() string {
	return "No node of the cluster may be running. It is safe to run again."
}

func (c *clusterRestoreFinish) Run(ctx context.Context, streams console) error {
	return c.with(ctx, streams, func(at *site, storage store.Store) error {
		if _, err := core.CheckLoaded(ctx, storage, c.Region); err != nil {
			return err
		}
		var report restoreReport
		acts, err := c.readLedger(ctx, at, storage, &report)
		if err != nil {
			return err
		}
		config := core.Config{Store: storage, Logger: at.logger}
		if c.S3Bucket != "" {
			if config.Files.Objects, err = c.viewAt(ctx, at, s3Scheme+c.S3Bucket); err != nil {
				return err
			}
			config.Archive = parquetv1.NewArchive(config.Files.Objects, restoreCacheBytes, at.logger)
		}
		check := func(restored *region.Region) error { return c.checkDamage(ctx, at, restored) }
		if report.CancelledImports, err = core.FinishRestore(ctx, config, c.Region, c.continuing(acts), check, c.finishErasures(ctx, &report)); err != nil {
			return err
		}
		var text reportText
		text.line("Region %s is restored, in %s. Once every region is, start the nodes.", c.Region, c.keyspace(c.Region))
		if err := report.describe(&text, c.ledgerFlags, "in all"); err != nil {
			return err
		}
		_, err = fmt.Fprint(streams.out, text.String())
		return err
	})
}

func (c *clusterRestoreFinish) readLedger(ctx context.Context, at *site, storage store.Registry, report *restoreReport) (*ledger.Acts, error) {
	if c.WithoutLedger {
		return new(ledger.Acts), nil
	}
	position, err := ledger.ReadPosition(ctx, storage)
	if err != nil {
		return nil, err
	}
	if position.ID == "" {
		return nil, errors.New("the region had no ledger at the snapshot: add --without-ledger, and then repeat the later holds and erasures yourself")
	}
	// A copy in a folder is only read: the cores go on writing where they did.
	if report.Ledger, err = wholePlace(cmp.Or(c.Ledger, position.Place)); isS3(report.Ledger) {
		position.Place = report.Ledger
	} else if err != nil {
		return nil, err
	}
	from, err := c.viewAt(ctx, at, report.Ledger)
	if err != nil {
		return nil, unreadLedger(err)
	}
	acts, entries, err := ledger.All(ctx, from, position)
	report.LedgerEntries = uint64(entries)
	return acts, unreadLedger(err)
}

func (c *clusterRestoreFinish) checkDamage(ctx context.Context, at *site, restored *region.Region) error {
	damage, err := backup.Damage(ctx, restored)
	if len(damage) > 0 && !c.AcceptDamage {
		return fmt.Errorf("%s damaged: %s. Load all tables from one snapshot that was taken while nothing wrote, give --s3-bucket the bucket as it was then, or else add --accept-damage",
			english.Plural(len(damage), "channel is", "channels are"), strings.Join(damage[:min(len(damage), damageShown)], "; "))
	}
	for _, fault := range damage {
		at.logger.Warn("restored with damage", "fault", fault)
	}
	return err
}
