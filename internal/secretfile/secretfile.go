// Package secretfile reads and writes files that hold a secret.
package secretfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"
)

const maxBytes = 64 << 10

var errEmpty = errors.New("is empty")

// Read returns a file's text, less the white space and the byte order mark that editors and
// shells put around it. No error quotes the content.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	secret := bytes.TrimSpace(bytes.TrimPrefix(content, []byte("\ufeff")))
	switch {
	case err != nil:
		return nil, err
	case len(content) > maxBytes:
		return nil, fmt.Errorf("%s is over %d bytes, too long for a secret", path, maxBytes)
	case !utf8.Valid(secret) || bytes.IndexByte(secret, 0) >= 0:
		// Trimming raw bytes, or keeping those of UTF-16, would give another secret than was meant.
		return nil, fmt.Errorf("%s is not UTF-8 text: save it as that, and write raw bytes as hex or base64", path)
	case len(secret) == 0:
		return nil, fmt.Errorf("%s %w", path, errEmpty)
	}
	return secret, nil
}

// ReadOptional is [Read], but returns nothing for a file that is missing or empty.
func ReadOptional(path string) ([]byte, error) {
	secret, err := Read(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errEmpty) {
		return nil, nil
	}
	return secret, err
}

// Write replaces a file whole, readable by its owner alone.
func Write(path string, content []byte) error {
	partial, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = partial.Write(content)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}
