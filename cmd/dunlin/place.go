package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/dunlin-im/dunlin/internal/objectstore"
)

const s3Scheme = "s3://"

// s3Flags reach the places that are written as s3://BUCKET/PREFIX.
type s3Flags struct {
	S3Endpoint  string `name:"s3-endpoint" env:"DUNLIN_S3_ENDPOINT" placeholder:"URL" group:"For s3://" help:"Such as https://s3.eu-west-1.amazonaws.com."`
	S3Region    string `name:"s3-region" env:"DUNLIN_S3_REGION" placeholder:"NAME" group:"For s3://" help:"The bucket's region. By default the bucket is asked."`
	S3AccessKey string `name:"s3-access-key" env:"DUNLIN_S3_ACCESS_KEY" secret:"" placeholder:"KEY" group:"For s3://" help:"The access key's id."`
	S3SecretKey string `name:"s3-secret-key" env:"DUNLIN_S3_SECRET_KEY" placeholder:"SECRET" group:"For s3://" help:"Its secret. Prefer the variable."`
}

func isS3(place string) bool { return strings.HasPrefix(place, s3Scheme) }

// wholePlace returns a place as it is named from any working folder. It refuses a URL of
// another kind, which would pass for a folder.
func wholePlace(place string) (string, error) {
	switch {
	case isS3(place):
		return place, nil
	case place == "" || strings.Contains(place, "://"):
		return "", fmt.Errorf("%.200q is neither a folder nor s3://BUCKET/PREFIX", place)
	}
	return filepath.Abs(place)
}

// isWithin reports whether a place is a folder or lies in it. Both are whole.
func isWithin(place, folder string) bool {
	relative, err := filepath.Rel(folder, place)
	return err == nil && filepath.IsLocal(relative)
}

func (f s3Flags) openBucket(ctx context.Context, place string) (*objectstore.S3, error) {
	if f.S3Endpoint == "" || f.S3AccessKey == "" || f.S3SecretKey == "" {
		return nil, errors.New(place + " needs --s3-endpoint, --s3-access-key and --s3-secret-key")
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	name, prefix, _ := strings.Cut(strings.TrimRight(strings.TrimPrefix(place, s3Scheme), "/")+"/", "/")
	return objectstore.OpenS3(ctx, objectstore.S3Config{
		Endpoint: f.S3Endpoint, Bucket: name, Prefix: prefix, Region: f.S3Region, AccessKey: f.S3AccessKey, SecretKey: f.S3SecretKey,
	})
}

// openEmptyBucket refuses a prefix that holds anything.
func (f s3Flags) openEmptyBucket(ctx context.Context, place string) (*objectstore.S3, error) {
	bucket, err := f.openBucket(ctx, place)
	if err != nil {
		return nil, err
	}
	for _, err := range bucket.Walk(ctx, "") {
		if bucket.Close(); err == nil {
			err = fmt.Errorf("%s is not empty: give --out a new prefix", place)
		}
		return nil, err
	}
	return bucket, nil
}

// viewPlace opens a place that is only to be read.
func (f s3Flags) viewPlace(ctx context.Context, place string) (_ objectstore.Copyable, release func(), _ error) {
	if !isS3(place) {
		return objectstore.ViewFolder(place), func() {}, nil
	}
	bucket, err := f.openBucket(ctx, place)
	if err != nil {
		return nil, nil, err
	}
	return bucket, bucket.Close, nil
}

// openPlace opens a place that is to be written, and makes a folder if need be.
func (f s3Flags) openPlace(ctx context.Context, place string) (_ objectstore.Copyable, release func(), _ error) {
	if isS3(place) {
		return f.viewPlace(ctx, place)
	}
	folder, err := objectstore.OpenFolder(place)
	if err != nil {
		return nil, nil, err
	}
	return folder, func() { _ = folder.Finish() }, nil // at worst an empty folder stays
}

// viewAt is viewPlace for a place that stays open until the site closes.
func (f s3Flags) viewAt(ctx context.Context, at *site, place string) (objectstore.Copyable, error) {
	objects, release, err := f.viewPlace(ctx, place)
	if err == nil {
		at.closers = append(at.closers, func() error {
			release()
			return nil
		})
	}
	return objects, err
}
