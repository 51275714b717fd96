package slacktest

import (
	"archive/zip"
	"bytes"
	"io"
	"maps"
	"slices"
)

// Files is an archive's entries, by name.
type Files map[string]string

// Zip returns the files as a zip: last name first, so that days are out of order, and with
// no name marked as UTF-8.
func (files Files) Zip() []byte {
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(files))) {
		entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, NonUTF8: true})
		if err == nil {
			_, err = io.WriteString(entry, files[name])
		}
		if err != nil {
			panic(err) // a name that is too long
		}
	}
	_ = archive.Close() // memory does not fail
	return zipped.Bytes()
}

// With returns a copy with some files added or replaced.
func (files Files) With(more Files) Files {
	all := maps.Clone(files)
	maps.Copy(all, more)
	return all
}
