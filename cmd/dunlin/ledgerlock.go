package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core/ledger"
)

// ledgerLock keeps a ledger in a folder for this server while it runs. Otherwise a rehearsal of
// a restore, or a copy of the data folder, would add its own erasures and releases of holds,
// and a real restore would do them. S3 has no locks, so a ledger there has a lease.
type ledgerLock struct {
	mu   sync.Mutex
	path string
	held io.Closer // nil unless path is locked
}

func (l *ledgerLock) claim(at ledger.Position) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	path := filepath.Join(at.Place, at.ID+".lock")
	if isS3(at.Place) || path == l.path {
		return nil
	}
	held, err := vfs.Default.Lock(path)
	_, cannotOpen := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, syscall.ENOLCK):
		return nil // nor have some network disks
	case cannotOpen:
		return err
	case err != nil:
		return fmt.Errorf("%w is running, and has the ledger in %s", ledger.ErrShared, at.Place)
	}
	err = l.unlock()
	l.path, l.held = path, held
	return err
}

func (l *ledgerLock) unlock() (err error) {
	if l.held != nil {
		err = l.held.Close()
	}
	l.path, l.held = "", nil
	return err
}

func (l *ledgerLock) release() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unlock()
}
