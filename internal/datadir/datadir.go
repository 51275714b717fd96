// Package datadir lays out an embedded server's data folder, and lets commands run
// beside it find the server and sign their own tokens.
package datadir

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	secretFile         = "token-secret"
	noticeFile         = "server.json"
	storeFolder        = "store"
	objectsFolder      = "objects"
	searchFolder       = "search"
	certificatesFolder = "acme"
	fileVersion        = 1
)

// Dir is the path of a data folder.
type Dir string

// Store returns the folder of the database.
func (d Dir) Store() string { return d.path(storeFolder) }

// Objects returns the folder of uploaded files.
func (d Dir) Objects() string { return d.path(objectsFolder) }

// Search returns the folder of the search index.
func (d Dir) Search() string { return d.path(searchFolder) }

// Certificates returns the folder of ACME accounts and certificates.
func (d Dir) Certificates() string { return d.path(certificatesFolder) }

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Secret returns the generated token secret. The error is fs.ErrNotExist if there is none.
func (d Dir) Secret() ([]byte, error) {
	secret, err := os.ReadFile(d.path(secretFile))
	return bytes.TrimSpace(secret), err
}

// EnsureSecret returns the token secret, generating it the first time. The caller
// must hold the store's lock.
func (d Dir) EnsureSecret() ([]byte, error) {
	secret, err := d.Secret()
	if !errors.Is(err, fs.ErrNotExist) {
		return secret, err
	}
	secret = []byte(rand.Text() + rand.Text())
	return secret, d.write(secretFile, append(secret, '\n'))
}

// Notice is what the last server to use the folder left for local commands.
type Notice struct {
	Version int    `json:"version"`
	URL     string `json:"url"`
	// OwnSecret is set if the server was given its secret, so none here is in use.
	OwnSecret bool `json:"own_secret,omitzero"`
}

// Post leaves a notice.
func (d Dir) Post(notice Notice) error {
	notice.Version = fileVersion
	encoded, err := protocol.Marshal(notice)
	if err != nil {
		return err
	}
	// Writing nothing new lets a server restart on a disk that is full.
	if old, err := os.ReadFile(d.path(noticeFile)); err == nil && bytes.Equal(old, encoded) {
		return nil
	}
	return d.write(noticeFile, encoded)
}

// Notice returns the last notice, which is zero if no server has used the folder.
func (d Dir) Notice() (notice Notice, err error) {
	encoded, err := os.ReadFile(d.path(noticeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return notice, nil
	}
	if err == nil {
		err = protocol.Unmarshal(encoded, &notice)
	}
	if err != nil {
		return notice, fmt.Errorf("read %s: %w", d.path(noticeFile), err)
	}
	return notice, nil
}

// write replaces a file whole, readable by its owner alone.
func (d Dir) write(name string, content []byte) error {
	partial, err := os.CreateTemp(string(d), name+".*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	_, err = partial.Write(content)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), d.path(name))
}
