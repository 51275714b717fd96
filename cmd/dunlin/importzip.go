package main

import (
	"archive/zip"
	"compress/flate"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// openAsZip returns a file with its size, or a folder as a zip that is made while it is read.
func openAsZip(path string) (_ io.ReadCloser, size int64, _ error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.IsDir() {
		file, err := os.Open(path)
		return file, info.Size(), err
	}
	// A root follows no link out of the folder, so an export cannot bring other files along.
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, 0, err
	}
	reader, writer := io.Pipe()
	go func() { // it ends when the reader is closed
		defer root.Close()
		writer.CloseWithError(zipFolder(writer, root))
	}()
	return reader, 0, nil
}

func zipFolder(to io.Writer, root *os.Root) error {
	archive := zip.NewWriter(to)
	deflater, _ := flate.NewWriter(nil, flate.BestSpeed) // it fails only for an unknown level
	archive.RegisterCompressor(zip.Deflate, func(entry io.Writer) (io.WriteCloser, error) {
		deflater.Reset(entry)
		return deflater, nil
	})
	if err := addFolder(archive, root, "."); err != nil {
		return err
	}
	return archive.Close()
}

// addFolder does without io/fs, which refuses names that are not UTF-8.
func addFolder(archive *zip.Writer, root *os.Root, folder string) error {
	entries, err := os.ReadDir(filepath.Join(root.Name(), folder))
	for i := 0; i < len(entries) && err == nil; i++ {
		if name := filepath.Join(folder, entries[i].Name()); entries[i].IsDir() {
			err = addFolder(archive, root, name)
		} else {
			err = addFile(archive, root, name)
		}
	}
	return err
}

func addFile(archive *zip.Writer, root *os.Root, name string) error {
	if info, err := root.Stat(name); err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%q is neither a file nor a folder", name)
	}
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	entry, err := archive.Create(filepath.ToSlash(name))
	if err == nil {
		_, err = io.Copy(entry, file)
	}
	return err
}
