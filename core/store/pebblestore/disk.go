package pebblestore

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/turns"
)

const (
	// Writes are refused while less than the smaller of these is free, which leaves
	// room to finish what was accepted and to start again.
	reserveBytes    = 256 << 20
	reserveFraction = 20

	retryInterval = 200 * time.Millisecond
)

// guardedDisk keeps write errors from Pebble, which would end the process on one.
// To Pebble the disk only seems slow, so reads go on; the store reports the error
// and refuses new writes meanwhile.
//
// A failed write is tried again until it works. A failed sync never is: the kernel
// may have dropped the pages, so a second success would prove nothing. That call
// never returns, nothing behind it is acknowledged, and a restart recovers from
// what really is on disk.
type guardedDisk struct {
	vfs.FS
	dir    string
	logger *slog.Logger
	// armed is unset while the database opens, when an error should stop the start.
	armed atomic.Bool
	low   atomic.Bool // whether the last check found less than the reserve
	// freshLogs keeps a new log from being written over an old one, whose end would stay.
	freshLogs atomic.Bool

	mu    sync.Mutex // guards the fields below
	stuck int        // calls that are waiting out an error
	cause error      // the latest of their errors
}

func newGuardedDisk(fs vfs.FS, dir string, logger *slog.Logger) *guardedDisk {
	return &guardedDisk{FS: fs, dir: dir, logger: logger}
}

func (d *guardedDisk) arm() { d.armed.Store(true) }

// trouble returns the error that some call is waiting out, if any.
func (d *guardedDisk) trouble() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.stuck == 0:
		return nil
	case errors.Is(d.cause, syscall.ENOSPC) || errors.Is(d.cause, syscall.EDQUOT):
		return fmt.Errorf("%w: %w", store.ErrFull, d.cause)
	default:
		return fmt.Errorf("%w: %w", store.ErrFailing, d.cause)
	}
}

func (d *guardedDisk) writable() error {
	if err := d.trouble(); err != nil {
		return err
	}
	usage, unknown := d.GetDiskUsage(d.dir)
	reserve := min(reserveBytes, usage.TotalBytes/reserveFraction)
	low := unknown == nil && usage.AvailBytes < reserve
	if d.low.Swap(low) != low {
		d.logger.Warn("free disk space crossed the reserve", "refusing_writes", low, "free_bytes", usage.AvailBytes, "reserve_bytes", reserve)
	}
	if low {
		return store.ErrFull
	}
	return nil
}

func (d *guardedDisk) addStuck(n int, cause error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stuck += n
	d.cause = cause
}

// retry calls write until it works.
func (d *guardedDisk) retry(write func() error) error {
	err := write()
	if err == nil || !d.armed.Load() {
		return err
	}
	d.logger.Error("a write to disk failed; refusing writes until it works", "error", err)
	d.addStuck(1, err)
	for write() != nil {
		time.Sleep(retryInterval)
	}
	d.addStuck(-1, err)
	d.logger.Info("a failed write to disk has now worked")
	return nil
}

// synced returns only if the sync that gave err worked.
func (d *guardedDisk) synced(err error) error {
	if err == nil || !d.armed.Load() {
		return err
	}
	d.logger.Error("a sync to disk failed; refusing writes until the disk is fixed and the server restarted", "error", err)
	d.addStuck(1, err)
	select {}
}

func (d *guardedDisk) openGuarded(open func() (vfs.File, error)) (vfs.File, error) {
	var file vfs.File
	err := d.retry(func() (err error) {
		file, err = open()
		return err
	})
	if err != nil {
		return nil, err
	}
	return guardedFile{file, d}, nil
}

func (d *guardedDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.openGuarded(func() (vfs.File, error) { return d.FS.Create(name, category) })
	if err == nil && strings.HasSuffix(name, tableSuffix) {
		file = &tableFile{file, turns.Start()}
	}
	return file, err
}

// ReuseForWrite takes its two steps apart, so that each can be tried again.
func (d *guardedDisk) ReuseForWrite(oldName, newName string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if d.freshLogs.Load() {
		_ = d.Remove(oldName) // if it stays, it is emptied with the others
		return d.Create(newName, category)
	}
	if err := d.Rename(oldName, newName); err != nil {
		return nil, err
	}
	return d.openGuarded(func() (vfs.File, error) { return d.OpenReadWrite(newName, category) })
}

func (d *guardedDisk) OpenDir(name string) (vfs.File, error) {
	return d.openGuarded(func() (vfs.File, error) { return d.FS.OpenDir(name) })
}

func (d *guardedDisk) Rename(oldName, newName string) error {
	return d.retry(func() error { return d.FS.Rename(oldName, newName) })
}

func (d *guardedDisk) Unwrap() vfs.FS { return d.FS }

type guardedFile struct {
	vfs.File
	disk *guardedDisk
}

func (f guardedFile) Write(p []byte) (written int, err error) {
	err = f.disk.retry(func() error {
		n, err := f.File.Write(p[written:])
		written += n
		return err
	})
	return written, err
}

func (f guardedFile) Sync() error     { return f.disk.synced(f.File.Sync()) }
func (f guardedFile) SyncData() error { return f.disk.synced(f.File.SyncData()) }

func (f guardedFile) SyncTo(length int64) (bool, error) {
	full, err := f.File.SyncTo(length)
	return full, f.disk.synced(err)
}
