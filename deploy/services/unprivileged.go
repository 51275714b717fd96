package services

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// outsidePrefix starts the name of a server's folder that is not in [Options.Dir].
const outsidePrefix = "dunlin-server-"

// unprivileged returns the account for a server that refuses root, or nil if this
// process's own will do.
func unprivileged() (*process.Account, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("find an account for a server that does not run as root: %w", err)
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	return &process.Account{UID: uid, GID: gid}, errors.Join(uidErr, gidErr)
}

// folderFor is folder for a server that may run under another account. That cannot reach
// into Dir, so it gets a temporary folder, and Dir a link to it.
func (o Options) folderFor(account *process.Account, server string) (string, error) {
	if account == nil {
		return o.folder(server)
	}
	dir, err := os.MkdirTemp("", outsidePrefix)
	if err != nil {
		return "", err
	}
	return dir, os.Symlink(dir, filepath.Join(o.Dir, server))
}

// handOver gives a folder to the account, if there is one. The folder itself goes last,
// so that the account can change nothing meanwhile.
func handOver(dir string, account *process.Account) error {
	if account == nil {
		return nil
	}
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		return os.Lchown(path, account.UID, account.GID)
	})
	return errors.Join(err, os.Lchown(dir, account.UID, account.GID))
}

// RemoveOutside removes the folders that the servers of an [Options.Dir] have elsewhere.
func RemoveOutside(dir string) error {
	entries, _ := os.ReadDir(dir) // a folder that is missing has no servers
	var errs []error
	for _, entry := range entries {
		if target, err := os.Readlink(filepath.Join(dir, entry.Name())); err == nil && strings.HasPrefix(filepath.Base(target), outsidePrefix) {
			errs = append(errs, os.RemoveAll(target))
		}
	}
	return errors.Join(errs...)
}
