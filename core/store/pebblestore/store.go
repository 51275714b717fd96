// Package pebblestore keeps a core's data in one Pebble database.
//
// Invariant: only Append and Swap wait for a sync. Everything goes through one
// write-ahead log, in order, so a crash that keeps a Trim keeps the Project
// before it, and a crash that loses a Project keeps the journal to redo it from.
package pebblestore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	iofs "io/fs"
	"log/slog"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core/store"
)

// ErrLocked means that another process has the database open.
var ErrLocked = errors.New("another process is using it")

// Options configure [Open].
type Options struct {
	// FS is the file system; nil is the real one.
	FS     vfs.FS
	Logger *slog.Logger
}

// Store implements [store.Store].
type Store struct {
	db   *pebble.DB
	lock io.Closer
	disk *guardedDisk

	syncer   syncer
	journals sync.Map       // shard number to *shardJournal
	registry [64]sync.Mutex // makes Swap's read and write one step
	swaps    sync.WaitGroup // counts the Swaps still writing

	compacting sync.Mutex
}

var _ store.Store = (*Store)(nil)

// Open opens or creates the database in dir.
func Open(dir string, options Options) (*Store, error) {
	fs := options.FS
	if fs == nil {
		fs = vfs.Default
	}
	if err := makeDir(fs, dir); err != nil {
		return nil, err
	}
	lock, err := pebble.LockDirectory(dir, fs)
	if err != nil {
		if isLockHeld(err) {
			err = ErrLocked
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	if err := refuseNewer(dir, fs, lock, options.Logger); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", dir, err), lock.Close())
	}
	s := &Store{lock: lock, disk: newGuardedDisk(fs, dir, options.Logger)}
	if s.db, err = pebble.Open(dir, pebbleOptions(s.disk, lock, options.Logger)); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", dir, err), lock.Close())
	}
	if err := s.checkLayout(); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", dir, err), s.Close())
	}
	s.disk.arm()
	return s, nil
}

// makeDir creates dir and any missing parents, and syncs each one's entry, without
// which a crash could lose the folder and all that was synced inside it.
func makeDir(fs vfs.FS, dir string) error {
	if _, err := fs.Stat(dir); !errors.Is(err, iofs.ErrNotExist) || fs.PathDir(dir) == dir {
		return nil // whatever else is wrong, taking the lock will say
	}
	if err := makeDir(fs, fs.PathDir(dir)); err != nil {
		return err
	}
	if err := fs.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	parent, err := fs.OpenDir(fs.PathDir(dir))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// isLockHeld tells a lock that someone holds from a lock file that cannot be
// opened, which is the only failure that names a path.
func isLockHeld(err error) bool {
	_, cannotOpen := errors.AsType[*iofs.PathError](err)
	return !cannotOpen
}

func pebbleOptions(fs vfs.FS, lock *pebble.Lock, logger *slog.Logger) *pebble.Options {
	options := &pebble.Options{
		FS:     fs,
		Lock:   lock,
		Logger: pebbleLogger{logger},
		// Named, so that a new release of Pebble does not change the files by itself.
		FormatMajorVersion: pebble.FormatValueSeparation,
		// Pebble takes its memtables, of which two stay allocated, out of this.
		CacheSize: 128 << 20,
		// Most journal rows are trimmed before a memtable this large is flushed.
		MemTableSize:                32 << 20,
		MemTableStopWritesThreshold: 4,
		L0CompactionThreshold:       8,
		L0StopWritesThreshold:       48,
		LBaseMaxBytes:               256 << 20,
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { logger.Error("storage background work failed", "error", err) },
			// The read that met the damage fails; the rest of the data stays readable.
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				logger.Error("a storage file is damaged", "file", info.Path, "error", info.Details)
			},
		},
	}
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	options.Levels[0].BlockSize = 16 << 10
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.TargetFileSizes[0] = 16 << 20
	return options
}

// Close closes the database. On a disk that has failed it returns the failure
// and leaves the files as a crash would.
func (s *Store) Close() error {
	if err := s.disk.trouble(); err != nil {
		return err
	}
	s.swaps.Wait()
	return errors.Join(s.db.Close(), s.lock.Close())
}

// get returns a copy of the value, or nil if there is none.
func (s *Store) get(k key) ([]byte, error) {
	value, closer, err := s.db.Get(k)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read: %w", err)
	}
	defer closer.Close()
	return bytes.Clone(value), nil
}

type recordOf[T any] interface {
	*T
	store.Record
}

// getRecord returns nil if there is no such row.
func getRecord[T any, P recordOf[T]](s *Store, k key) (P, error) {
	value, err := s.get(k)
	if value == nil {
		return nil, err
	}
	return store.Decode[T, P](value)
}

// scan visits the rows from lower up to but not including upper, until visit
// returns false or an error. visit may not keep its arguments.
func (s *Store) scan(lower, upper key, visit func(k, value []byte) (more bool, err error)) error {
	return iterate(s.db, lower, upper, func(rows *pebble.Iterator) (err error) {
		for more := rows.First(); more && err == nil; more = more && rows.Next() {
			var value []byte
			if value, err = rows.ValueAndErr(); err == nil {
				more, err = visit(rows.Key(), value)
			}
		}
		return err
	})
}

// iterate lends read an iterator over the rows from lower up to but not including upper.
func iterate(from pebble.Reader, lower, upper key, read func(*pebble.Iterator) error) error {
	rows, err := from.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return fmt.Errorf("read: %w", err)
	}
	return errors.Join(read(rows), rows.Close())
}

func decodeRow[T any, P recordOf[T]](rows *pebble.Iterator) (P, error) {
	value, err := rows.ValueAndErr()
	if err != nil {
		return nil, err
	}
	return store.Decode[T, P](value)
}

// pebbleLogger sends Pebble's messages to the server's log.
type pebbleLogger struct{ *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.Debug("storage", "detail", fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.Error("storage", "detail", fmt.Sprintf(format, args...))
}

// Fatalf may not return: Pebble calls it when going on could damage the data.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	panic(fmt.Sprintf("storage: "+format, args...))
}
