package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dunlin-im/dunlin/core/backup"
	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/internal/datadir"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

type backupCommand struct {
	destinationFlags
	NewLedger bool `env:"-" help:"Begin another ledger, because the server's is lost. Earlier backups then learn of no later hold or erasure."`
	connectionFlags
}

func (c *backupCommand) Help() string {
	return `The server goes on serving. A backup has every workspace and the server's keys, so no role may take one. It needs the data folder, DUNLIN_TOKEN_SECRET, or a --token from "dunlin token NAME --backup".`
}

// client prefers a secret to a token, since a DUNLIN_TOKEN beside it is for other commands.
func (c *backupCommand) client() (*dunlin.Client, error) {
	if c.Workspace != protocol.DefaultWorkspace {
		return nil, errors.New(`a backup is of every workspace: leave out --workspace, or use "dunlin export"`)
	}
	connection := c.connectionFlags
	if c.Token == "" || c.TokenSecret != "" {
		secret, err := c.secret()
		if err != nil {
			return nil, fmt.Errorf("no --token was given, and %w", err)
		}
		if connection.Token, err = token.SignBackup(secret, loginName(), time.Now().Add(localTokenLifetime)); err != nil {
			return nil, err
		}
	}
	return connection.clientAs(protocol.RoleAdmin)
}

func (c *backupCommand) destination(ctx context.Context) (_ objectstore.Store, release func(), _ error) {
	if isS3(c.Out) {
		bucket, err := c.openEmptyBucket(ctx, c.Out)
		if err != nil {
			return nil, nil, err
		}
		return bucket, bucket.Close, nil
	}
	folder, err := placeOutside(c.Data, "--out", c.Out)
	if err != nil {
		return nil, nil, err
	}
	names, err := datadir.Contents(folder)
	if len(names) > 0 {
		err = fmt.Errorf("%s is not empty: give --out a new or empty folder", c.Out)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, nil, err
	}
	return c.openPlace(ctx, folder)
}

func (c *backupCommand) Run(ctx context.Context, streams console) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	into, release, err := c.destination(ctx)
	if err != nil {
		return err
	}
	defer release()
	stream, err := client.Backup(ctx, dunlin.BackupOptions{NewLedger: c.NewLedger})
	if err != nil {
		return err
	}
	defer stream.Close()
	bar := progressBar{streams: streams}
	manifest, err := backup.Receive(ctx, stream, into, func(bytes int64) { bar.draw(protocol.Progress{Stage: "bytes", Done: bytes}) })
	if bar.clear(); errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the server broke off, and its log says why")
	}
	if err != nil {
		return fmt.Errorf("the backup did not finish, so delete what is in %s: %w", c.Out, err)
	}
	_, _ = io.Copy(io.Discard, stream) // so that the server sees it end, and is free for the next
	if manifest.Index = nil; c.JSON {
		return printJSON(streams, manifest)
	}
	_, err = fmt.Fprintf(streams.out, "Backed up to %s: %s.\nThe server records later holds and erasures in %s, which a restore needs too.\n",
		c.Out, describeBackup(manifest), chat.Sanitize(manifest.Ledger.Place))
	return err
}

func describeBackup(m *backup.Manifest) string {
	return fmt.Sprintf("%s files, %s, as of %s UTC", humanize.Comma(m.Files), humanize.IBytes(uint64(m.Bytes)), m.TakenTS.Time().UTC().Format(time.DateTime))
}
