//go:build unix

package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

const (
	othersMayUse   fs.FileMode = 0o077
	othersMayWrite fs.FileMode = 0o022
)

// MakePrivate takes from other users their access to what is in the folder, which need not
// exist, and returns the paths that it changed.
//
// The folder itself keeps its mode if it has other things in it, as /tmp or a home would, or is
// not this user's, as the top of a mounted volume often is. Each of our own entries is private then.
func (d Dir) MakePrivate() (changed []string, _ error) {
	folder, err := os.Stat(string(d))
	if errors.Is(err, fs.ErrNotExist) || err == nil && folder.Mode()&othersMayUse == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	names, err := Contents(string(d))
	if err != nil {
		return nil, err
	}
	ours := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(entries(), name) })
	for _, name := range ours {
		if err := d.checkNotPlanted(name); err != nil {
			return nil, err
		}
	}
	if len(ours) == len(names) && folder.Mode()&fs.ModeSticky == 0 && os.Chmod(string(d), folder.Mode()&^othersMayUse) == nil {
		return []string{string(d)}, nil
	}
	for _, name := range ours {
		path := d.path(name)
		entry, err := os.Stat(path)
		if err == nil && entry.Mode()&othersMayUse != 0 {
			changed, err = append(changed, path), os.Chmod(path, entry.Mode()&^othersMayUse)
		}
		if err != nil {
			return nil, fmt.Errorf("other users may be able to read %s, and this one cannot stop that: make the folder this user's own: %w", path, err)
		}
	}
	return changed, nil
}

// checkNotPlanted refuses an entry that a third user could have put there: whoever chooses the
// token secret can sign in as anyone.
func (d Dir) checkNotPlanted(name string) error {
	path := d.path(name)
	entry, err := os.Lstat(path)
	if err != nil {
		return err
	}
	folder, err := os.Stat(string(d))
	if err == nil && mayBePlanted(folder, entry) {
		err = fmt.Errorf("%s belongs to user %d, in a folder that others can write to: if you trust it, make it this user's own", path, owner(entry))
	}
	return err
}

func mayBePlanted(folder, entry fs.FileInfo) bool {
	return folder.Mode()&othersMayWrite != 0 && !slices.Contains([]int{0, os.Geteuid(), owner(folder)}, owner(entry))
}

func owner(file fs.FileInfo) int { return int(file.Sys().(*syscall.Stat_t).Uid) }

// entries returns the names of what a server keeps at the top of the folder.
func entries() []string {
	return []string{storeFolder, objectsFolder, searchFolder, certificatesFolder, secretFile, previousSecretFile, noticeFile}
}
