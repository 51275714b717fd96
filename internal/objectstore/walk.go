package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/minio/minio-go/v7"
)

// Copyable is a [Store] that can be copied by one who does not know its keys.
type Copyable interface {
	Store
	// Walk yields, in no order, the objects at any depth in a folder, which is a key and a
	// "/". One that is put or deleted meanwhile may be left out. It stops at its first error.
	Walk(ctx context.Context, folder string) iter.Seq2[Object, error]
	// Size returns the size of an object.
	Size(ctx context.Context, key string) (int64, error)
}

var (
	_ Copyable = (*Folder)(nil)
	_ Copyable = (*S3)(nil)
)

// ViewFolder returns a folder that is only to be read. It changes nothing there.
func ViewFolder(root string) *Folder { return &Folder{root: filepath.Clean(root), disk: vfs.Default} }

// Finish ends the writing of a folder, and leaves only its objects in it.
func (f *Folder) Finish() error { return os.Remove(f.path(partialFolder)) }

// ReadAll returns an object that may have up to limit bytes.
func ReadAll(ctx context.Context, s Store, key string, limit int64) ([]byte, error) {
	body, err := s.Read(ctx, key, 0, limit+1)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is over %d bytes", key, limit)
	}
	return content, err
}

// Walk implements [Copyable]. It leaves out files that others put there, whose names are no keys.
func (f *Folder) Walk(_ context.Context, folder string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if err := checkPrefix(folder); err != nil {
			yield(Object{}, err)
			return
		}
		f.walk(folder, yield)
	}
}

// walk follows links, as reading does, since part of the folder may have been moved to another disk.
func (f *Folder) walk(folder string, yield func(Object, error) bool) (more bool) {
	entries, err := os.ReadDir(f.path(folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		yield(Object{}, err)
		return false
	}
	more = true
	for i := 0; i < len(entries) && more; i++ {
		key := folder + entries[i].Name()
		switch info, err := os.Stat(f.path(key)); {
		case checkKey(key) != nil, errors.Is(err, fs.ErrNotExist):
		case err != nil:
			yield(Object{}, err)
			return false
		case info.IsDir():
			more = f.walk(key+"/", yield)
		default:
			more = yield(Object{Key: key, Size: info.Size()}, nil)
		}
	}
	return more
}

// Size implements [Copyable].
func (f *Folder) Size(_ context.Context, key string) (int64, error) {
	if err := checkKey(key); err != nil {
		return 0, err
	}
	info, err := os.Stat(f.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, fmt.Errorf("find %s: %w", key, ErrNotFound)
	}
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Walk implements [Copyable].
func (s *S3) Walk(ctx context.Context, folder string) iter.Seq2[Object, error] {
	return s.list(ctx, folder, minio.ListObjectsOptions{Recursive: true})
}

// Size implements [Copyable].
func (s *S3) Size(ctx context.Context, key string) (int64, error) {
	if err := checkKey(key); err != nil {
		return 0, err
	}
	info, err := s.client.StatObject(ctx, s.bucket, s.prefix+key, minio.StatObjectOptions{})
	if err != nil {
		return 0, fmt.Errorf("find %s: %w", key, s3Error(err))
	}
	return info.Size, nil
}
