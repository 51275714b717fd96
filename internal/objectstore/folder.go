package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// partialFolder holds objects that are being written. No key can name it.
	partialFolder = ".partial"

	// Writes are refused while less than the smaller of these is free. That is more
	// than a database on the same disk reserves, so objects stop before it does.
	reserveBytes    = 1 << 30
	reserveFraction = 10
	// checkEveryBytes is how much is written between looks at the free space.
	checkEveryBytes = 1 << 20
)

// Folder is a [Store] on a local disk, for one process.
type Folder struct {
	root string
	disk vfs.FS // for free space and syncing folders, which differ between systems
}

var _ Store = (*Folder)(nil)

// OpenFolder makes the folder if need be, and removes what a crash left half written.
func OpenFolder(root string) (*Folder, error) {
	f := &Folder{root: filepath.Clean(root), disk: vfs.Default}
	err := os.RemoveAll(f.path(partialFolder))
	if err == nil {
		err = os.MkdirAll(f.path(partialFolder), 0o700)
	}
	if err == nil {
		err = f.syncFolder(filepath.Dir(f.root))
	}
	if err != nil {
		return nil, fmt.Errorf("open the folder of objects: %w", err)
	}
	return f, nil
}

func (f *Folder) path(key string) string { return filepath.Join(f.root, filepath.FromSlash(key)) }

// Put implements [Store].
func (f *Folder) Put(ctx context.Context, key string, content io.Reader) (int64, error) {
	if err := checkKey(key); err != nil {
		return 0, err
	}
	partial, err := os.CreateTemp(f.path(partialFolder), "")
	if err != nil {
		return 0, diskError(err)
	}
	size, err := f.fill(ctx, partial, content)
	if err = errors.Join(err, partial.Close()); err == nil {
		err = f.publish(partial.Name(), key)
	}
	if err != nil {
		_ = os.Remove(partial.Name())
		return 0, fmt.Errorf("store an object: %w", diskError(err))
	}
	return size, nil
}

func (f *Folder) fill(ctx context.Context, file *os.File, content io.Reader) (size int64, err error) {
	for {
		if err := errors.Join(ctx.Err(), f.checkSpace()); err != nil {
			return 0, err
		}
		n, err := io.Copy(file, io.LimitReader(content, checkEveryBytes))
		if err != nil {
			return 0, err
		}
		if size += n; n < checkEveryBytes {
			return size, file.Sync()
		}
	}
}

func (f *Folder) checkSpace() error {
	usage, unknown := f.disk.GetDiskUsage(f.root)
	if unknown == nil && usage.AvailBytes < min(reserveBytes, usage.TotalBytes/reserveFraction) {
		return ErrFull
	}
	return nil
}

// publish syncs every folder above the key, since another writer may have made one
// and not yet synced it.
func (f *Folder) publish(partial, key string) error {
	if err := os.MkdirAll(f.path(path.Dir(key)), 0o700); err != nil {
		return err
	}
	if err := os.Rename(partial, f.path(key)); err != nil {
		return err
	}
	for key != "." {
		key = path.Dir(key)
		if err := f.syncFolder(f.path(key)); err != nil {
			return err
		}
	}
	return nil
}

func (f *Folder) syncFolder(name string) error {
	folder, err := f.disk.OpenDir(name)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Read implements [Store].
func (f *Folder) Read(_ context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	file, err := os.Open(f.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read %s: %w", key, ErrNotFound)
	}
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

// Delete implements [Store]. It leaves empty folders, which a Put may be about to use.
func (f *Folder) Delete(_ context.Context, key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	switch err := os.Remove(f.path(key)); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	return f.syncFolder(f.path(path.Dir(key)))
}

// List implements [Store].
func (f *Folder) List(_ context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		if err := checkPrefix(prefix); err != nil {
			yield(Object{}, err)
			return
		}
		folder, start := path.Split(prefix)
		entries, err := os.ReadDir(f.path(folder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			yield(Object{}, err)
			return
		}
		for _, entry := range entries {
			if entry.IsDir() || !strings.HasPrefix(entry.Name(), start) {
				continue
			}
			switch info, err := entry.Info(); {
			case errors.Is(err, fs.ErrNotExist): // deleted meanwhile
			case err != nil:
				yield(Object{}, err)
				return
			case !yield(Object{Key: folder + entry.Name(), Size: info.Size()}, nil):
				return
			}
		}
	}
}
