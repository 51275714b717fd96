package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/backup"
	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/internal/datadir"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

const restoreCacheBytes = 64 << 20

type restoreCommand struct {
	From string      `arg:"" placeholder:"BACKUP" help:"The backup: a folder, or s3://BUCKET/PREFIX."`
	Data datadir.Dir `default:"${data}" placeholder:"DIR" help:"A new or empty data folder (${default})."`
	ledgerFlags
	Check    bool   `env:"-" help:"Read and check the backup and the ledger, and write nothing."`
	JSON     bool   `env:"-" help:"Print JSON."`
	S3Bucket string `name:"s3-bucket" env:"DUNLIN_S3_BUCKET" placeholder:"NAME" group:"For s3://" help:"Put files and cold history in this bucket, which has none yet, and not in the data folder."`
	s3Flags
}

func (c *restoreCommand) Help() string {
	return `It needs no server. It applies the holds, retention and erasures that the ledger has recorded since the backup, and then "dunlin serve" can start.`
}

func (c *restoreCommand) Run(ctx context.Context, streams console) error {
	place, err := wholePlace(c.From)
	if err != nil {
		return err
	}
	from, release, err := c.viewPlace(ctx, place)
	if err != nil {
		return err
	}
	defer release()
	stored, err := backup.Open(ctx, from)
	if err != nil {
		return fmt.Errorf("%s: %w", c.From, err)
	}
	r := &restoration{restoreCommand: c, backup: stored, bar: progressBar{streams: streams}}
	r.logger = warningLogger(streams)
	if _, err = r.readLedger(ctx); err != nil {
		return err
	}
	if c.Check {
		err = r.unpack(ctx, backup.Nowhere())
	} else {
		err = r.restore(ctx)
	}
	if err != nil {
		return err
	}
	return r.print(streams)
}

// restoration is one restore under way.
type restoration struct {
	*restoreCommand
	backup *backup.Backup
	bar    progressBar
	logger *slog.Logger
	report restoreReport
}

func (r *restoration) readLedger(ctx context.Context) (*ledger.Acts, error) {
	if r.WithoutLedger {
		return new(ledger.Acts), nil
	}
	given, err := ledgerPlace(r.Ledger, r.Data)
	if err != nil {
		return nil, err
	}
	at := r.backup.Ledger
	at.Place = cmp.Or(given, at.Place)
	var acts *ledger.Acts
	from, release, err := r.viewPlace(ctx, at.Place)
	if err == nil {
		defer release()
		acts, err = ledger.Since(ctx, from, at)
	}
	if err != nil {
		return nil, unreadLedger(err)
	}
	r.report.Ledger, r.report.LedgerEntries = at.Place, acts.End.Entries-at.Entries
	return acts, nil
}

func (r *restoration) unpack(ctx context.Context, to backup.Target) error {
	defer r.bar.clear()
	return r.backup.Unpack(ctx, to, func(bytes int64) { r.bar.draw(protocol.Progress{Stage: "bytes", Done: bytes, Total: r.backup.Bytes}) })
}

// restore leaves nothing behind if it fails.
func (r *restoration) restore(ctx context.Context) error {
	if err := r.Data.BeginRestore(); err != nil {
		return err
	}
	if err := r.fill(ctx); err != nil {
		return errors.Join(fmt.Errorf("nothing was restored: %w", err), r.Data.AbandonRestore())
	}
	return r.Data.EndRestore()
}

func (r *restoration) fill(ctx context.Context) (err error) {
	place := r.Data.Objects()
	if r.S3Bucket != "" {
		place = s3Scheme + r.S3Bucket
	}
	objects, release, err := r.openPlace(ctx, place)
	if err != nil {
		return err
	}
	defer release()
	// Later objects would have no record, so no erasure would find them; and another server may be using them.
	for object, err := range backup.ServersObjects(ctx, objects) {
		return cmp.Or(err, fmt.Errorf("%s has a server's objects, such as %s: give --s3-bucket one that has none", place, object.Key))
	}
	defer func() {
		if err != nil && r.S3Bucket != "" {
			err = errors.Join(err, deleteServersObjects(context.WithoutCancel(ctx), objects))
		}
	}()
	storage, err := pebblestore.Open(r.Data.Store(), pebblestore.Options{Logger: r.logger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, storage.Close()) }()
	put := func(ctx context.Context, key string, content io.Reader) error {
		_, err := objects.Put(ctx, key, content)
		return err
	}
	if err := r.unpack(ctx, backup.Target{Rows: storage.Load, Keys: r.Data.PutKeys, Object: put}); err != nil {
		return err
	}
	config := core.Config{Store: storage, Archive: parquetv1.NewArchive(objects, restoreCacheBytes, r.logger), Logger: r.logger}
	config.Files.Objects = objects
	return r.revive(ctx, config)
}

func (r *restoration) revive(ctx context.Context, config core.Config) error {
	acts, err := r.readLedger(ctx) // again, since the old server may have served meanwhile
	if err != nil {
		return err
	}
	r.report.CancelledImports, err = core.Revive(ctx, config, r.continuing(acts), r.finishErasures(ctx, &r.report))
	return err
}

func deleteServersObjects(ctx context.Context, in objectstore.Copyable) error {
	for object, err := range backup.ServersObjects(ctx, in) {
		if err == nil {
			err = in.Delete(ctx, object.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
