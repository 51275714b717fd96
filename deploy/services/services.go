// Package services fetches and runs the servers that a Dunlin cluster depends on, for
// development and tests. Each listens only on loopback, on ports that were free, and
// keeps its files in a folder that the caller owns.
package services

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// Options are what every service needs to know.
type Options struct {
	// Dir holds the servers' data, settings and logs, each server's under its name.
	Dir string
	// Detach lets the servers outlive this process.
	Detach bool
	// Progress, if set, is told of slow steps.
	Progress io.Writer

	// systemCache puts downloads where every account can read them.
	systemCache bool
}

// Say writes a line to Progress.
func (o Options) Say(format string, args ...any) {
	if o.Progress != nil {
		fmt.Fprintf(o.Progress, format+"\n", args...)
	}
}

// folder makes a server's own folder, and returns its absolute path.
func (o Options) folder(server string) (string, error) {
	dir, err := filepath.Abs(filepath.Join(o.Dir, server))
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// cached returns the folder of the user's cache in which fetch has put name. It calls
// fetch only if no earlier call finished, and in one process at a time.
func (o Options) cached(ctx context.Context, name string, fetch func(dir string) error) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	if o.systemCache {
		root = "/var/cache"
	}
	root = filepath.Join(root, "dunlin")
	// The marker is written last. A folder is not fetched elsewhere and renamed, because
	// installed programs may record their own path.
	dir := filepath.Join(root, name)
	marker := filepath.Join(dir, ".complete")
	if exists(marker) {
		return dir, nil
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return "", err
	}
	lock, err := process.Lock(ctx, root)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if exists(marker) {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := fetch(dir); err != nil {
		return "", fmt.Errorf("fetch %s: %w", name, err)
	}
	return dir, os.WriteFile(marker, nil, 0o644)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
