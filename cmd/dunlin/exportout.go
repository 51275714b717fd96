package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/dunlin-im/dunlin/tiering/export/manifest"
)

// destinationFlags say where an export or a backup is downloaded to.
type destinationFlags struct {
	Out string `required:"" env:"-" placeholder:"DIR" help:"A new or empty folder, or s3://BUCKET/PREFIX."`
	s3Flags
}

// open refuses a destination that holds anything, since the export would then not verify.
func (f destinationFlags) open(ctx context.Context) (_ manifest.Fetch, release func(), _ error) {
	if isS3(f.Out) {
		return f.openS3(ctx)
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

func (f destinationFlags) openS3(ctx context.Context) (_ manifest.Fetch, release func(), _ error) {
	bucket, err := f.openEmptyBucket(ctx, f.Out)
	if err != nil {
		return manifest.Fetch{}, nil, err
	}
	return manifest.Fetch{Put: func(ctx context.Context, path string, content io.Reader) error {
		_, err := bucket.Put(ctx, path, content)
		return err
	}}, bucket.Close, nil
}
