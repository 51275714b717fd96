package objectstore

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func openFolder(t *testing.T, root string) *Folder {
	t.Helper()
	folder, err := OpenFolder(root)
	check(t, err)
	return folder
}

func wantNoPartials(t *testing.T, f *Folder) {
	t.Helper()
	if left, err := os.ReadDir(f.path(partialFolder)); err != nil || len(left) > 0 {
		t.Errorf("half-written files: %v, %v", left, err)
	}
}

func TestFolder(t *testing.T) { testContract(t, openFolder(t, t.TempDir()), 2*checkEveryBytes) }

func TestOpeningRemovesWhatACrashLeft(t *testing.T) {
	root := t.TempDir()
	put(t, openFolder(t, root), "kept", []byte("x"))
	check(t, os.WriteFile(filepath.Join(root, partialFolder, "123"), []byte("half"), 0o600))
	folder := openFolder(t, root)
	wantNoPartials(t, folder)
	wantList(t, folder, "", Object{"kept", 1})
}

// fillingDisk has less free each time that it is asked.
type fillingDisk struct {
	vfs.FS
	free uint64
}

func (d *fillingDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	d.free -= checkEveryBytes
	return vfs.DiskUsage{AvailBytes: d.free, TotalBytes: 1 << 40}, nil
}

func TestFolderStopsAtItsReserve(t *testing.T) {
	folder := openFolder(t, t.TempDir())
	folder.disk = &fillingDisk{vfs.Default, reserveBytes + 2*checkEveryBytes}
	for _, content := range []io.Reader{bytes.NewReader(make([]byte, 3*checkEveryBytes)), iotest.ErrReader(syscall.ENOSPC)} {
		if _, err := folder.Put(t.Context(), "a", content); !errors.Is(err, ErrFull) {
			t.Errorf("Put = %v, want ErrFull", err)
		}
		wantMissing(t, folder, "a")
		wantNoPartials(t, folder)
		folder.disk = vfs.Default
	}
}
