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

	"github.com/dunlin-im/dunlin/internal/secretfile"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	secretFile         = "token-secret"
	previousSecretFile = "token-secret-previous"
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
func (d Dir) Secret() ([]byte, error) { return secretfile.Read(d.path(secretFile)) }

// CurrentSecret is [Dir.Secret] for a running server. It reads both secrets again and again, so
// each must be checked every time, and not only by [Dir.MakePrivate].
func (d Dir) CurrentSecret() ([]byte, error) {
	if err := d.checkNotPlanted(secretFile); err != nil {
		return nil, err
	}
	return d.Secret()
}

// PreviousSecret returns the other secret to accept during a rotation, or nothing.
func (d Dir) PreviousSecret() ([]byte, error) {
	err := d.checkNotPlanted(previousSecretFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return secretfile.ReadOptional(d.path(previousSecretFile))
}

// EnsureSecret generates the token secret the first time. The caller must hold the store's lock.
func (d Dir) EnsureSecret() error {
	if _, err := d.Secret(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.write(secretFile, []byte(rand.Text()+rand.Text()+"\n"))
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

var errNewer = errors.New("the folder was written by a newer version of Dunlin")

// CheckVersion refuses a folder that a later release has used. A notice that is only damaged is
// left for [Dir.Post] to replace.
func (d Dir) CheckVersion() error {
	if _, err := d.Notice(); errors.Is(err, errNewer) {
		return err
	}
	return nil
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
	if notice.Version > fileVersion {
		err = fmt.Errorf("%w (format %d; this one reads %d)", errNewer, notice.Version, fileVersion)
	}
	if err != nil {
		return notice, fmt.Errorf("read %s: %w", d.path(noticeFile), err)
	}
	return notice, nil
}

func (d Dir) write(name string, content []byte) error { return secretfile.Write(d.path(name), content) }
