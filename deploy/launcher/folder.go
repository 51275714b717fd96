package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/deploy/services"
)

// marker is the file by which the launcher knows a folder that it may delete.
const marker = ".dunlin-local-cluster"

// ErrRunning says that the folder's cluster has not been stopped.
var ErrRunning = errors.New("a cluster is already running")

// Stop kills whichever processes of the cluster in dir still live, paused or not, and
// removes the folder. It returns how many there were.
func Stop(ctx context.Context, dir string) (int, error) {
	folder, err := lockFolder(ctx, dir)
	if err != nil {
		return 0, err
	}
	defer folder.unlock()
	running, err := folder.running()
	if err != nil {
		return 0, err
	}
	var errs []error
	for _, p := range running {
		errs = append(errs, p.Kill())
	}
	if err := errors.Join(errs...); err != nil {
		return 0, err
	}
	return len(running), folder.remove()
}

// folder is a cluster's folder, which need not exist, while no other launcher uses it.
type folder struct {
	path string
	lock io.Closer
}

// lockFolder locks the parent, which outlasts the folder.
func lockFolder(ctx context.Context, dir string) (folder, error) {
	if dir == "" {
		return folder{}, errors.New("a cluster needs a folder")
	}
	path, err := filepath.Abs(dir)
	if err != nil {
		return folder{}, err
	}
	lock, err := process.Lock(ctx, filepath.Dir(path))
	return folder{path: path, lock: lock}, err
}

func (f folder) unlock() { _ = f.lock.Close() }

// running fails if the folder holds anything but a cluster.
func (f folder) running() ([]*process.Process, error) {
	entries, err := os.ReadDir(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil || len(entries) == 0 {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(f.path, marker)); err != nil {
		return nil, fmt.Errorf("%s is not empty, and is not a local cluster's folder", f.path)
	}
	return process.Running(f.path)
}

// claim makes the folder anew, clearing what a dead cluster left.
func (f folder) claim() error {
	running, err := f.running()
	if err != nil {
		return err
	}
	if len(running) > 0 {
		return fmt.Errorf("%w in %s", ErrRunning, f.path)
	}
	if err := f.remove(); err != nil {
		return err
	}
	if err := os.Mkdir(f.path, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(f.path, marker), nil, 0o600)
}

func (f folder) remove() error {
	if err := services.RemoveOutside(f.path); err != nil {
		return err
	}
	return os.RemoveAll(f.path)
}
