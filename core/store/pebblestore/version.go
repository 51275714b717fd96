package pebblestore

import (
	"errors"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/dunlin-im/dunlin/core/store"
)

// layoutVersion is the version of the keys in layout.go.
const layoutVersion = 1

// refuseNewer reads the versions without changing a file. Opening to write would flush the log and
// start compactions, with options that the later version did not choose.
func refuseNewer(dir string, fs vfs.FS, lock *pebble.Lock, logger *slog.Logger) error {
	options := pebbleOptions(fs, lock, logger)
	options.ReadOnly = true
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil //nolint:nilerr // there is no database yet, or else opening it to write says what is wrong
	}
	_, err = (&Store{db: db}).checkVersions()
	return errors.Join(err, db.Close())
}

// checkLayout marks a new database, and refuses a newer one.
func (s *Store) checkLayout() error {
	marked, err := s.checkVersions()
	if marked || err != nil {
		return err
	}
	return s.db.Set(key{tableLayout}, []byte(strconv.Itoa(layoutVersion)), pebble.Sync)
}

func (s *Store) checkVersions() (marked bool, _ error) {
	layout, err := s.get(key{tableLayout})
	if layout == nil {
		return false, err
	}
	if string(layout) != strconv.Itoa(layoutVersion) {
		return true, fmt.Errorf("%w (layout %s; this one reads %d)", store.ErrNewerFormat, layout, layoutVersion)
	}
	deployment, err := s.get(registryKey(store.DeploymentName()))
	if err == nil {
		_, err = store.DecodeDeployment(deployment)
	}
	return true, err
}
