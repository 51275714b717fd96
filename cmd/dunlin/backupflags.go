package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/backup"
	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/internal/datadir"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
)

// placeOutside returns the whole name of a flag's place, which must outlast the data folder.
func placeOutside(data datadir.Dir, flag, given string) (string, error) {
	place, placeErr := wholePlace(given)
	folder, err := filepath.Abs(string(data))
	if err = errors.Join(placeErr, err); err == nil && isWithin(place, folder) {
		err = fmt.Errorf("%s must be outside %s, since it is needed when that is lost", flag, data)
	}
	return place, err
}

// ledgerPlace returns the whole name of a --ledger, or nothing for none.
func ledgerPlace(given string, data datadir.Dir) (string, error) {
	if given == "" {
		return "", nil
	}
	return placeOutside(data, "--ledger", given)
}

// ledgerPlaces reaches a ledger by a server's endpoint and keys.
func (f *fileFlags) ledgerPlaces(place string) ledger.Config {
	s3 := s3Flags{f.S3Endpoint, f.S3Region, f.S3AccessKey, f.S3SecretKey}
	return ledger.Config{
		Place: place, Lockless: isS3,
		Open: func(ctx context.Context, place string) (objectstore.Store, func(), error) {
			return s3.openPlace(ctx, place)
		},
		View: func(ctx context.Context, place string) (objectstore.Store, func(), error) {
			return s3.viewPlace(ctx, place)
		},
	}
}

// ledgerConfig comes before the features are configured: with no bucket for files, the
// flags of S3 are the ledger's alone.
func (c *serveCommand) ledgerConfig() (config ledger.Config, err error) {
	config = c.ledgerPlaces("")
	if config.Place, err = ledgerPlace(c.Ledger, c.Data); err != nil {
		return config, err
	}
	if c.S3Bucket != "" {
		config.Default = s3Scheme + c.S3Bucket + "/ledger"
		return config, nil
	}
	if isS3(config.Place) {
		c.S3Endpoint, c.S3Region, c.S3AccessKey, c.S3SecretKey = "", "", "", ""
	}
	config.Default, err = c.Data.Ledger()
	return config, err
}

// configureBackup comes after the features, and before anything takes their objects to change them.
func (c *serveCommand) configureBackup(ctx context.Context, at *site, storage *pebblestore.Store, secrets *token.Secrets, places ledger.Config, config *core.Config) {
	source := backup.Config{
		Setup:    backup.Setup{OwnSecret: c.TokenSecret != "", Bucket: c.S3Bucket},
		Snapshot: storage.Snapshot, Keys: c.Data.Keys, Stopping: ctx,
		Admit: func(ctx context.Context, raw string) (protocol.Bearer, error) {
			return token.VerifyBackup(ctx, secrets, raw)
		},
	}
	source.Objects, config.Files.Objects = backup.Watch(config.Files.Objects.(objectstore.Copyable))
	lock := new(ledgerLock)
	places.Claim, at.closers = lock.claim, append(at.closers, lock.release)
	config.Backup = &core.BackupConfig{Config: source, Ledger: places}
}
