package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/mover"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

// coldFlags are those of every node that reads cold files.
type coldFlags struct {
	ColdCacheSize byteSize `default:"128MiB" placeholder:"SIZE" group:"Tiering" help:"The memory for what was last read from cold files (${default})."`
}

// configureCold follows configureFiles.
func (f *coldFlags) configureCold(_ context.Context, at *site, config *core.Config) error {
	if config.Files.Objects != nil {
		config.Archive = parquetv1.NewArchive(config.Files.Objects, int(f.ColdCacheSize), at.logger)
	}
	return nil
}

// moverFlags are those of every node that makes passes.
type moverFlags struct {
	TieringInterval protocol.Duration `default:"6h" placeholder:"TIME" group:"Tiering" help:"How often retention is applied and old history moved to cold files (${default}), or never."`
	ColdClass       string            `placeholder:"CLASS" group:"Tiering" help:"An S3 storage class for old cold files, such as STANDARD_IA or GLACIER_IR. It must be one that is read without a restore."`
	ColdClassAfter  protocol.Duration `default:"1y" placeholder:"TIME" group:"Tiering" help:"How old a file's latest event is when it gets that class (${default})."`
}

func (f *moverFlags) moverConfig(objects objectstore.Store) (mover.Config, error) {
	config := mover.Config{Interval: time.Duration(f.TieringInterval), ClassAfter: time.Duration(f.ColdClassAfter)}
	if f.ColdClass == "" || f.ColdClassAfter == protocol.Never {
		return config, nil
	}
	if config.Class = strings.ToUpper(f.ColdClass); !slices.Contains(objectstore.InstantClasses, config.Class) {
		return config, fmt.Errorf("--cold-class %.40q is not a class that is read without a restore; use one of %s", f.ColdClass, strings.Join(objectstore.InstantClasses, ", "))
	}
	if _, classed := objects.(objectstore.Classed); !classed {
		return config, errors.New("--cold-class needs --s3-endpoint: only S3 has storage classes")
	}
	return config, nil
}
