// Package secretfile reads a secret that an operator keeps in a file.
package secretfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"
)

const maxBytes = 64 << 10

// ErrEmpty means that a file holds nothing but white space.
var ErrEmpty = errors.New("is empty")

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
		return nil, fmt.Errorf("%s %w", path, ErrEmpty)
	}
	return secret, nil
}
