package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/files"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/internal/telemetry"
)

// byteSize is a flag's value such as 500MB or 2GiB.
type byteSize uint64

// Decode implements [kong.MapperValue], since a config file may give a number.
func (s *byteSize) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("size")
	if err != nil {
		return err
	}
	text := fmt.Sprint(token.Value)
	parsed, err := humanize.ParseBytes(text)
	if err != nil || parsed == 0 || parsed > 1<<60 {
		return fmt.Errorf("%.40q is not a size such as 500MB or 2GiB", text)
	}
	*s = byteSize(parsed)
	return nil
}

type fileFlags struct {
	MaxFileSize   byteSize `default:"2GiB" placeholder:"SIZE" group:"Files" help:"The largest file (${default})."`
	MaxUnsentSize byteSize `default:"10GiB" placeholder:"SIZE" group:"Files" help:"The most that one user may have uploaded and not yet sent (${default}), or the largest file if that is more."`
	S3Endpoint    string   `name:"s3-endpoint" env:"DUNLIN_S3_ENDPOINT" placeholder:"URL" group:"Files" help:"Keep files in S3, such as https://s3.eu-west-1.amazonaws.com. Without it, serve uses its data folder."`
	S3Bucket      string   `name:"s3-bucket" env:"DUNLIN_S3_BUCKET" placeholder:"NAME" group:"Files" help:"A bucket that exists. Each region has its own."`
	S3Region      string   `name:"s3-region" env:"DUNLIN_S3_REGION" placeholder:"NAME" group:"Files" help:"The bucket's region, as its provider names it. By default the bucket is asked."`
	S3AccessKey   string   `name:"s3-access-key" env:"DUNLIN_S3_ACCESS_KEY" secret:"" placeholder:"KEY" group:"Files" help:"The access key's id."`
	S3SecretKey   string   `name:"s3-secret-key" env:"DUNLIN_S3_SECRET_KEY" placeholder:"SECRET" group:"Files" help:"Its secret. Prefer the variable or the config file."`
}

func (f *fileFlags) configureFiles(ctx context.Context, at *site, config *core.Config) (err error) {
	if f.MaxFileSize > files.LargestLimit {
		return fmt.Errorf("--max-file-size may be at most %s", humanize.IBytes(files.LargestLimit))
	}
	config.Files = core.FilesConfig{MaxFileBytes: int64(f.MaxFileSize), MaxUnsentBytes: int64(max(f.MaxUnsentSize, f.MaxFileSize))}
	config.Files.Objects, err = f.openObjects(ctx, at)
	if bucket, ok := config.Files.Objects.(*objectstore.S3); ok {
		config.Telemetry.Probes("s3", telemetry.Optional, bucket.Ping)
	}
	return err
}

// openObjects returns nil for a core of a cluster that was given no bucket.
func (f *fileFlags) openObjects(ctx context.Context, at *site) (objectstore.Store, error) {
	s3 := objectstore.S3Config{Endpoint: f.S3Endpoint, Bucket: f.S3Bucket, Region: f.S3Region, AccessKey: f.S3AccessKey, SecretKey: f.S3SecretKey}
	switch unset := (s3 == objectstore.S3Config{}); {
	case unset && at.data != "":
		return objectstore.OpenFolder(at.data.Objects())
	case unset:
		at.logger.Warn("files are refused, since there is no --s3-endpoint")
		return nil, nil
	case s3.Endpoint == "" || s3.Bucket == "" || s3.AccessKey == "" || s3.SecretKey == "":
		return nil, errors.New("--s3-endpoint, --s3-bucket, --s3-access-key and --s3-secret-key must be given together")
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	bucket, err := objectstore.OpenS3(ctx, s3)
	if err != nil {
		return nil, err
	}
	at.closers = append(at.closers, func() error {
		bucket.Close()
		return nil
	})
	return bucket, nil
}
