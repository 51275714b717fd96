package manifest

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/dunlin-im/dunlin/internal/retry"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	downloadTries            = 5
	firstPause, longestPause = 500 * time.Millisecond, 8 * time.Second
)

// Fetch copies an export from a server, one part at a time, checking each before it is kept.
type Fetch struct {
	// Download returns the zip of a part, as the Go SDK's DownloadExport does.
	Download func(ctx context.Context, part string) (io.ReadCloser, error)
	// Put keeps a file. The top manifest comes last, so a copy that has it is whole.
	Put func(ctx context.Context, path string, content io.Reader) error
	// Spool is the folder in which a part's zip waits, or empty for the system's.
	Spool string
	// Report, if set, is told how many parts are done.
	Report func(protocol.Progress)
}

// Run returns the export's manifest.
func (f Fetch) Run(ctx context.Context) (m *protocol.Manifest, err error) {
	err = f.withZip(ctx, protocol.ManifestPart, func(top fs.FS) (err error) {
		if m, err = readTop(top, ""); err != nil {
			return err
		}
		if err := f.fetchParts(ctx, m); err != nil {
			return err
		}
		return f.keep(ctx, top, protocol.SignatureName, protocol.ManifestName)
	})
	return m, err
}

func (f Fetch) fetchParts(ctx context.Context, m *protocol.Manifest) error {
	progress := protocol.Progress{Stage: "parts downloaded"}
	for _, region := range m.Regions {
		progress.Total += int64(region.Parts)
	}
	for _, region := range m.Regions {
		for number, digest := region.Parts, region.LastPart; number > 0; number-- {
			if f.Report != nil {
				f.Report(progress)
			}
			if err := f.withZip(ctx, region.Region+"/"+digest, func(zipped fs.FS) (err error) {
				digest, err = f.keepPart(ctx, zipped, protocol.PartFolder(region.Region, number), digest)
				return err
			}); err != nil {
				return err
			}
			progress.Done++
		}
	}
	return nil
}

// keepPart returns the hash of the part before.
func (f Fetch) keepPart(ctx context.Context, zipped fs.FS, name, digest string) (previous string, _ error) {
	part, err := readPart(zipped, name, digest)
	for i := 0; err == nil && i < len(part.Files); i++ {
		if err = checkFile(zipped, name, part.Files[i]); err == nil {
			err = f.keep(ctx, zipped, name+"/"+part.Files[i].Path)
		}
	}
	if err != nil {
		return "", err
	}
	return part.PreviousPart, f.keep(ctx, zipped, name+"/"+protocol.ManifestName)
}

func (f Fetch) keep(ctx context.Context, zipped fs.FS, paths ...string) error {
	for _, path := range paths {
		file, err := open(zipped, path)
		if err != nil {
			return err
		}
		if err := errors.Join(f.Put(ctx, path, file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (f Fetch) withZip(ctx context.Context, part string, use func(fs.FS) error) error {
	spool, err := os.CreateTemp(f.Spool, ".dunlin-download-")
	if err != nil {
		return err
	}
	if os.Remove(spool.Name()) != nil {
		defer os.Remove(spool.Name())
	}
	defer spool.Close()
	size, err := f.download(ctx, part, spool)
	if err != nil {
		return fmt.Errorf("download the export: %w", err)
	}
	zipped, err := zip.NewReader(spool, size)
	if err != nil {
		return fmt.Errorf("open a part of the export: %w", err)
	}
	return use(zipped)
}

// download starts again if the answer breaks off.
func (f Fetch) download(ctx context.Context, part string, spool *os.File) (int64, error) {
	for tries := 1; ; tries++ {
		body, err := f.Download(ctx, part)
		if err != nil {
			return 0, err
		}
		size, err := io.Copy(io.NewOffsetWriter(spool, 0), body)
		_ = body.Close()
		if _, onDisk := errors.AsType[*fs.PathError](err); err == nil || onDisk || tries == downloadTries {
			return size, err
		}
		retry.Sleep(ctx, retry.Backoff(firstPause, longestPause, tries), nil)
	}
}

// Into returns a [Fetch.Put] that writes new files under root, and nowhere else.
func Into(root *os.Root) func(context.Context, string, io.Reader) error {
	return func(_ context.Context, path string, content io.Reader) error {
		path = filepath.FromSlash(path)
		if err := root.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		file, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	}
}
