package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
)

// Backup is a stored one, whose manifest has been checked.
type Backup struct {
	Manifest
	from objectstore.Store
}

// Open reads a backup's manifest.
func Open(ctx context.Context, from objectstore.Store) (*Backup, error) {
	document, err := objectstore.ReadAll(ctx, from, manifestName, maxHeldBytes)
	if errors.Is(err, objectstore.ErrNotFound) {
		return nil, fmt.Errorf("it has no %s, so it is not a backup, or is one that did not finish", manifestName)
	} else if err != nil {
		return nil, err
	}
	manifest, err := decodeManifest(document)
	if err != nil {
		return nil, err
	}
	return &Backup{*manifest, from}, nil
}

// Target takes what a backup holds. Rows and keys have been checked. An object's content
// fails in place of ending, if it has changed.
type Target struct {
	Rows   func(part []byte) error
	Keys   func(files map[string][]byte) error
	Object func(ctx context.Context, key string, content io.Reader) error
}

// Nowhere is the target of one who only checks a backup.
func Nowhere() Target {
	return Target{
		Rows: func([]byte) error { return nil },
		Keys: func(map[string][]byte) error { return nil },
		Object: func(_ context.Context, _ string, content io.Reader) error {
			_, err := io.Copy(io.Discard, content)
			return err
		},
	}
}

// Unpack reads every file, and fails at the first that is missing or has changed. report is
// told how many bytes are done.
func (b *Backup) Unpack(ctx context.Context, to Target, report func(bytes int64)) error {
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxHeldBytes))
	if err != nil {
		return err
	}
	defer decoder.Close()
	var done int64
	for _, page := range b.Index {
		var files []File
		err := b.decode(ctx, page, &files)
		for i := 0; i < len(files) && err == nil; i++ {
			err = errors.Join(b.unpack(ctx, files[i], decoder, to), ctx.Err())
			done += files[i].Size
			report(done)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Backup) unpack(ctx context.Context, file File, decoder *zstd.Decoder, to Target) error {
	switch key, isObject := strings.CutPrefix(file.Name, objectsFolder); {
	case isObject:
		content, err := b.open(ctx, file)
		if err != nil {
			return err
		}
		defer content.Close()
		return to.Object(ctx, key, content)
	case strings.HasPrefix(file.Name, storeFolder):
		part, err := b.read(ctx, file)
		if err == nil {
			part, err = decoder.DecodeAll(part, nil)
		}
		if err != nil {
			return err
		}
		return to.Rows(part)
	case file.Name == keysName:
		var keys map[string][]byte
		if err := b.decode(ctx, file, &keys); err != nil {
			return err
		}
		return to.Keys(keys)
	}
	return fmt.Errorf("the backup lists %.200q, which is no part of its format", file.Name)
}

func (b *Backup) decode(ctx context.Context, file File, into any) error {
	content, err := b.read(ctx, file)
	if err != nil {
		return err
	}
	return protocol.Unmarshal(content, into)
}

func (b *Backup) read(ctx context.Context, file File) ([]byte, error) {
	if file.Size > maxHeldBytes {
		return nil, fmt.Errorf("the backup's file %s is over %d bytes", file.Name, maxHeldBytes)
	}
	content, err := b.open(ctx, file)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

func (b *Backup) open(ctx context.Context, file File) (io.ReadCloser, error) {
	content, err := b.from.Read(ctx, file.Name, 0, file.Size+1) // the extra byte shows one that has grown
	if errors.Is(err, objectstore.ErrNotFound) {
		return nil, fmt.Errorf("the backup's file %s is missing", file.Name)
	} else if err != nil {
		return nil, err
	}
	return checked{content, file, newMeasure()}, nil
}

// checked ends only if it has given the file that was listed.
type checked struct {
	io.ReadCloser
	listed   File
	measured *measure
}

func (c checked) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	_, _ = c.measured.Write(p[:n]) // it never fails
	if errors.Is(err, io.EOF) && c.measured.file(c.listed.Name) != c.listed {
		err = fmt.Errorf("the backup's file %s has changed: its size or checksum does not match", c.listed.Name)
	}
	return n, err
}
