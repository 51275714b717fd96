package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/internal/sealed"
	"github.com/dunlin-im/dunlin/protocol"
)

// sender writes a backup as a tar stream. Each page of the index follows the files that it lists.
type sender struct {
	archive  *tar.Writer
	manifest Manifest
	page     []File
	buffer   []byte
}

func newSender(to io.Writer, manifest Manifest) *sender {
	return &sender{archive: tar.NewWriter(to), manifest: manifest, buffer: make([]byte, 64<<10)}
}

func (s *sender) write(name string, size int64, content io.Reader) (File, error) {
	if err := s.archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: s.manifest.TakenTS.Time()}); err != nil {
		return File{}, err
	}
	measured := newMeasure()
	_, err := io.CopyBuffer(io.MultiWriter(s.archive, measured), content, s.buffer)
	if err == nil {
		err = s.archive.Flush() // which fails if the content was short
	}
	if err != nil {
		return File{}, fmt.Errorf("copy %s: %w", name, err)
	}
	return measured.file(name), nil
}

func (s *sender) add(name string, size int64, content io.Reader) error {
	file, err := s.write(name, size, content)
	s.page, s.manifest.Files, s.manifest.Bytes = append(s.page, file), s.manifest.Files+1, s.manifest.Bytes+size
	if err != nil || len(s.page) < pageFiles {
		return err
	}
	return s.endPage()
}

func (s *sender) addBytes(name string, content []byte) error {
	return s.add(name, int64(len(content)), bytes.NewReader(content))
}

func (s *sender) endPage() error {
	encoded, err := protocol.Marshal(s.page)
	if err != nil {
		return err
	}
	page, err := s.write(partName(indexFolder, len(s.manifest.Index), ".json"), int64(len(encoded)), bytes.NewReader(encoded))
	s.page, s.manifest.Index = s.page[:0], append(s.manifest.Index, page)
	return err
}

func (s *sender) finish() error {
	if err := s.endPage(); err != nil {
		return err
	}
	encoded, err := sealed.Encode(formatVersion, s.manifest)
	if err == nil {
		_, err = s.write(manifestName, int64(len(encoded)), bytes.NewReader(encoded))
	}
	if err != nil {
		return err
	}
	return s.archive.Close()
}

var errAltered = errors.New("what arrived is not what the server sent")

// Receive stores the backup that a server sends. It stores the manifest only once all else
// is stored, and is as that says. report is told how many bytes have come.
func Receive(ctx context.Context, stream io.Reader, into objectstore.Store, report func(bytes int64)) (*Manifest, error) {
	var files, pages []File
	var received int64
	for archive := tar.NewReader(stream); ; report(received) {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, err
		}
		if header.Name == manifestName {
			if len(files) > 0 {
				return nil, errAltered
			}
			return receiveManifest(ctx, archive, into, pages)
		}
		measured := newMeasure()
		if _, err := into.Put(ctx, header.Name, io.TeeReader(archive, measured)); err != nil {
			return nil, err
		}
		file := measured.file(header.Name)
		if received += file.Size; !strings.HasPrefix(file.Name, indexFolder) {
			files = append(files, file)
			continue
		}
		if listed, err := protocol.Marshal(files); err != nil || protocol.Digest(listed) != file.SHA256 {
			return nil, errAltered
		}
		files, pages = files[:0], append(pages, file)
	}
}

func receiveManifest(ctx context.Context, content io.Reader, into objectstore.Store, pages []File) (*Manifest, error) {
	document, err := io.ReadAll(io.LimitReader(content, maxHeldBytes))
	if err != nil {
		return nil, err
	}
	manifest, err := decodeManifest(document)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(manifest.Index, pages) {
		return nil, errAltered
	}
	_, err = into.Put(ctx, manifestName, bytes.NewReader(document))
	return manifest, err
}

func decodeManifest(document []byte) (*Manifest, error) {
	manifest := new(Manifest)
	if err := sealed.Decode(formatVersion, document, manifest); err != nil {
		return nil, fmt.Errorf("the backup's %s: %w", manifestName, err)
	}
	return manifest, nil
}
