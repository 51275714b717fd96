// Package pack gathers the files of one part of an export, to be stored end to end as one object.
//
// Invariant: what it holds is in temporary files that have no name, wherever the system
// allows that, so a crash leaves no message text behind.
package pack

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"os"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

const bufferBytes = 128 << 10

// Pack is for one goroutine. The zero value is ready to use.
type Pack struct {
	spools []*spool
	files  []protocol.ManifestFile
	// places has where each of files is.
	places []*io.SectionReader
	byPath map[string]int
	size   int64
}

// spool is a temporary file, to which one of the pack's files at a time is appended.
type spool struct {
	file   *os.File
	buffer *bufio.Writer
	end    int64
	busy   bool
}

// File is one that is being written.
type File struct {
	pack    *Pack
	spool   *spool
	path    string
	start   int64
	hash    hash.Hash
	failure error
}

// Create implements [record.Folder].
func (p *Pack) Create(path string) io.WriteCloser { return p.Start(path) }

// Start is Create for a file that may be abandoned.
func (p *Pack) Start(path string) *File {
	i := slices.IndexFunc(p.spools, func(s *spool) bool { return !s.busy })
	if i < 0 {
		file, err := os.CreateTemp("", "dunlin-export-")
		if err != nil {
			return &File{failure: err}
		}
		_ = os.Remove(file.Name()) // where an open file cannot lose its name, Discard removes it
		i, p.spools = len(p.spools), append(p.spools, &spool{file: file, buffer: bufio.NewWriterSize(nil, bufferBytes)})
	}
	f := &File{pack: p, spool: p.spools[i], path: path, start: p.spools[i].end, hash: sha256.New()}
	f.spool.busy = true
	f.spool.buffer.Reset(io.MultiWriter(io.NewOffsetWriter(f.spool.file, f.start), f.hash))
	return f
}

func (f *File) Write(content []byte) (n int, _ error) {
	if f.failure == nil {
		n, f.failure = f.spool.buffer.Write(content)
		f.spool.end += int64(n)
		f.pack.size += int64(n)
	}
	return n, f.failure
}

// Close adds the file to the pack.
func (f *File) Close() error {
	if f.failure != nil {
		return f.failure
	}
	p, size := f.pack, f.spool.end-f.start
	if f.spool.busy = false; p.byPath == nil {
		p.byPath = make(map[string]int)
	}
	err := f.spool.buffer.Flush()
	p.byPath[f.path] = len(p.files)
	p.files = append(p.files, protocol.ManifestFile{Path: f.path, Size: size, SHA256: hex.EncodeToString(f.hash.Sum(nil))})
	p.places = append(p.places, io.NewSectionReader(f.spool.file, f.start, size))
	return err
}

// Abandon takes the place of Close, and leaves the file out.
func (f *File) Abandon() {
	if f.spool != nil {
		f.pack.size -= f.spool.end - f.start
		f.spool.end, f.spool.busy = f.start, false
	}
}

// Open implements [record.Folder].
func (p *Pack) Open(path string) io.Reader {
	return io.NewSectionReader(p.places[p.byPath[path]].Outer())
}

// Size returns the bytes written so far.
func (p *Pack) Size() int64 { return p.size }

// Files returns those that have been closed, in order.
func (p *Pack) Files() []protocol.ManifestFile { return p.files }

// Content returns their bytes, end to end. It can be read once.
func (p *Pack) Content() io.Reader {
	readers := make([]io.Reader, len(p.places))
	for i, place := range p.places {
		readers[i] = place
	}
	return io.MultiReader(readers...)
}

// Discard lets go of the temporary files.
func (p *Pack) Discard() {
	for _, s := range p.spools {
		_ = cmp.Or(s.file.Close(), os.Remove(s.file.Name())) // it has usually lost its name already
	}
	p.spools = nil
}
