// Package backup copies a live embedded server, and reads such a copy back.
//
// Invariant: a backup is what a crash at one moment would have left. Its manifest comes
// last, and leads to the checksum of every other file, so one that has it is whole.
package backup

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"

	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/protocol"
)

const formatVersion = 1

// The files of a backup. Their names are keys of an object store.
const (
	manifestName = "manifest.json"
	// indexFolder has pages that each list some of the files below.
	indexFolder = "index/"
	// keysName has the small secret files of the data folder.
	keysName = "keys.json"
	// storeFolder has the store's rows in parts, each compressed with Zstandard.
	storeFolder = "store/"
	// objectsFolder has each object under its own key.
	objectsFolder = "objects/"
)

const (
	pageFiles = 4096
	// maxHeldBytes bounds a file that is read into memory: any but an object.
	maxHeldBytes = 64 << 20
)

// Manifest describes a backup.
type Manifest struct {
	// TakenTS is the moment that it shows.
	TakenTS protocol.TS     `json:"taken_ts"`
	Ledger  ledger.Position `json:"ledger"`
	Setup
	// Files and Bytes count what Index lists.
	Files int64  `json:"files"`
	Bytes int64  `json:"bytes"`
	Index []File `json:"index,omitempty"`
}

// Setup is what a restored server must be told of the one that was copied.
type Setup struct {
	// OwnSecret says that it was given its token secret, which is then not in the backup.
	OwnSecret bool `json:"own_secret,omitzero"`
	// Bucket is where it kept its objects, if not in its data folder.
	Bucket string `json:"bucket,omitzero"`
}

// File is one file of a backup. An object can be listed twice, with the same content.
type File struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

func partName(folder string, number int, suffix string) string {
	return fmt.Sprintf("%s%08d%s", folder, number, suffix)
}

// measure is a writer that describes what passes through it.
type measure struct {
	hash hash.Hash
	size int64
}

func newMeasure() *measure { return &measure{hash: sha256.New()} }

func (m *measure) Write(p []byte) (int, error) {
	m.size += int64(len(p))
	return m.hash.Write(p)
}

func (m *measure) file(name string) File {
	return File{Name: name, Size: m.size, SHA256: hex.EncodeToString(m.hash.Sum(nil))}
}
