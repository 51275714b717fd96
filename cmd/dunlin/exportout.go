package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/tiering/export/manifest"
)

// destinationFlags say where an export is downloaded to.
type destinationFlags struct {
	Out         string `required:"" env:"-" placeholder:"DIR" help:"A new or empty folder, or s3://BUCKET/PREFIX."`
	S3Endpoint  string `name:"s3-endpoint" env:"DUNLIN_S3_ENDPOINT" placeholder:"URL" group:"For s3://" help:"Such as https://s3.eu-west-1.amazonaws.com."`
	S3Region    string `name:"s3-region" env:"DUNLIN_S3_REGION" placeholder:"NAME" group:"For s3://" help:"The bucket's region. By default the bucket is asked."`
	S3AccessKey string `name:"s3-access-key" env:"DUNLIN_S3_ACCESS_KEY" placeholder:"KEY" group:"For s3://" help:"The access key's id."`
	S3SecretKey string `name:"s3-secret-key" env:"DUNLIN_S3_SECRET_KEY" placeholder:"SECRET" group:"For s3://" help:"Its secret. Prefer the variable."`
}

// open refuses a destination that holds anything, since the export would then not verify.
func (f destinationFlags) open(ctx context.Context) (_ manifest.Fetch, release func(), _ error) {
	if location, isS3 := strings.CutPrefix(f.Out, "s3://"); isS3 {
		return f.openS3(ctx, location)
	}
	if err := os.MkdirAll(f.Out, 0o700); err != nil {
		return manifest.Fetch{}, nil, err
	}
	root, err := os.OpenRoot(f.Out)
	if err != nil {
		return manifest.Fetch{}, nil, err
	}
	release = func() { _ = root.Close() }
	entries, err := fs.ReadDir(root.FS(), ".")
	if err == nil && len(entries) > 0 {
		err = fmt.Errorf("%s is not empty: give --out a new or empty folder", f.Out)
	}
	if err != nil {
		release()
	}
	return manifest.Fetch{Put: manifest.Into(root), Spool: f.Out}, release, err
}

func (f destinationFlags) openS3(ctx context.Context, location string) (_ manifest.Fetch, release func(), _ error) {
	if f.S3Endpoint == "" || f.S3AccessKey == "" || f.S3SecretKey == "" {
		return manifest.Fetch{}, nil, errors.New("an s3:// destination needs --s3-endpoint, --s3-access-key and --s3-secret-key")
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	name, prefix, _ := strings.Cut(strings.TrimRight(location, "/")+"/", "/")
	bucket, err := objectstore.OpenS3(ctx, objectstore.S3Config{
		Endpoint: f.S3Endpoint, Bucket: name, Prefix: prefix, Region: f.S3Region, AccessKey: f.S3AccessKey, SecretKey: f.S3SecretKey,
	})
	if err != nil {
		return manifest.Fetch{}, nil, err
	}
	for _, err := range bucket.List(ctx, "") {
		if bucket.Close(); err == nil {
			err = fmt.Errorf("%s is not empty: give --out a new prefix", f.Out)
		}
		return manifest.Fetch{}, nil, err
	}
	return manifest.Fetch{Put: func(ctx context.Context, path string, content io.Reader) error {
		_, err := bucket.Put(ctx, path, content)
		return err
	}}, bucket.Close, nil
}
