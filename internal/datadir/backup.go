package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// restoringFile is there for as long as a restore has not finished.
	restoringFile = "restoring"
	// lostAndFound is at the top of a new file system.
	lostAndFound = "lost+found"
)

// Ledger returns the default folder of the ledger: beside the data folder, and so not lost with it.
func (d Dir) Ledger() (string, error) {
	whole, err := filepath.Abs(string(d))
	return whole + "-ledger", err
}

// Keys returns the token secret, and the ACME account and certificates, by path.
func (d Dir) Keys() (map[string][]byte, error) {
	keys, folder := make(map[string][]byte), os.DirFS(string(d))
	for _, top := range []string{secretFile, certificatesFolder} {
		if err := fs.WalkDir(folder, top, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && path.Ext(name) != ".lock" {
				var content []byte
				if content, err = fs.ReadFile(folder, name); err == nil {
					keys[name] = content
				}
			}
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// PutKeys writes what [Dir.Keys] returned.
func (d Dir) PutKeys(keys map[string][]byte) error {
	for name, content := range keys {
		local, err := filepath.Localize(name)
		if err != nil || name != secretFile && !strings.HasPrefix(name, certificatesFolder+"/") {
			return fmt.Errorf("%.200q is not the path of a key in a data folder", name)
		}
		folder := Dir(d.path(filepath.Dir(local)))
		if err := os.MkdirAll(string(folder), 0o700); err != nil {
			return err
		}
		if err := folder.write(filepath.Base(local), content); err != nil {
			return err
		}
	}
	return nil
}

// Contents returns the names in a folder, which need not exist, but for that of a new file system.
func Contents(folder string) (names []string, _ error) {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Name() != lostAndFound {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

// CheckRestored refuses a folder that a restore has begun and not finished.
func (d Dir) CheckRestored() error {
	if _, err := os.Stat(d.path(restoringFile)); err == nil {
		return fmt.Errorf("a restore into %s has not finished: if it has stopped, empty the folder and restore again", d)
	}
	return nil
}

// BeginRestore takes a new or empty folder, and makes it private. No server starts in it until
// [Dir.EndRestore].
func (d Dir) BeginRestore() error {
	names, err := Contents(string(d))
	if err = errors.Join(err, d.CheckRestored()); err != nil {
		return err
	}
	if len(names) > 0 {
		return fmt.Errorf("%s is not empty, and a restore replaces nothing: stop its server and move it aside, or give another --data", d)
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	// The top of a mounted volume is often another user's. All that goes in it is private too.
	if err := os.Chmod(string(d), 0o700); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	mark, err := os.OpenFile(d.path(restoringFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(mark.Sync(), mark.Close())
}

// EndRestore lets a server use the folder.
func (d Dir) EndRestore() error { return os.Remove(d.path(restoringFile)) }

// AbandonRestore empties the folder again, after [Dir.BeginRestore].
func (d Dir) AbandonRestore() error {
	names, err := Contents(string(d))
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == restoringFile }) {
		err = errors.Join(err, os.RemoveAll(d.path(name)))
	}
	if err != nil {
		return err
	}
	return d.EndRestore()
}
