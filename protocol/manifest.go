package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

const (
	// ManifestVersion is that of manifests, and of the files that they list.
	ManifestVersion = 1
	// ManifestName is the file at the top of an export, and in each of its parts.
	ManifestName = "manifest.json"
	// SignatureName is the file with the 64 bytes of the top manifest's Ed25519 signature.
	SignatureName = "manifest.sig"
)

// Manifest is the top of an export. It names each region's last part by its hash, and each
// part the one before, so one signature covers an export of any size.
type Manifest struct {
	Version   int    `json:"version"`
	ID        string `json:"id"`
	Workspace string `json:"workspace"`
	CreatedBy string `json:"created_by"`
	ExportRequest
	AsOf TS `json:"as_of"`
	// Complete is unset if anything could not be read.
	Complete bool             `json:"complete"`
	Counts   ExportCounts     `json:"counts"`
	Regions  []ManifestRegion `json:"regions"`
	Key      ExportKey        `json:"key"`
}

// ManifestRegion is what one region has written.
type ManifestRegion struct {
	Region string `json:"region"`
	// Parts are numbered from 1. LastPart is the SHA-256 of the last one's manifest.
	Parts    int          `json:"parts"`
	LastPart string       `json:"last_part,omitzero"`
	Counts   ExportCounts `json:"counts"`
}

// PartManifest lists one folder of an export.
type PartManifest struct {
	Version int    `json:"version"`
	Region  string `json:"region"`
	Number  int    `json:"number"`
	// PreviousPart is the SHA-256 of the manifest of the part before.
	PreviousPart string            `json:"previous_part,omitzero"`
	Counts       ExportCounts      `json:"counts"`
	Files        []ManifestFile    `json:"files"`
	Channels     []ManifestChannel `json:"channels"`
	// MissingAttachments are those of exported messages whose bytes are not in the part.
	MissingAttachments []MissingAttachment `json:"missing_attachments,omitempty"`
}

// PartFolder returns the name of a part's folder.
func PartFolder(region string, number int) string { return fmt.Sprintf("%s-%05d", region, number) }

// ManifestFile is a file, by its path in its part's folder.
type ManifestFile struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// ManifestChannel accounts for a stretch of a channel's log. Over all the parts, a
// channel's ranges cover each seq from 1 through LastSeq once.
type ManifestChannel struct {
	ID      string     `json:"id"`
	LastSeq uint64     `json:"last_seq"`
	Ranges  []SeqRange `json:"ranges"`
}

// SeqRange is consecutive events with one fate. Both ends are included.
type SeqRange struct {
	From    uint64 `json:"from"`
	Through uint64 `json:"through"`
	Fate    Fate   `json:"fate"`
	Detail  string `json:"detail,omitzero"`
}

// MissingAttachment is a file that a message carries and the export does not.
type MissingAttachment struct {
	ChannelID string `json:"channel_id"`
	Seq       uint64 `json:"seq"`
	FileID    string `json:"file_id"`
	Fate      Fate   `json:"fate"`
	Detail    string `json:"detail,omitzero"`
}

// Fate says that something is in an export, or why it is not.
type Fate string

// The fates.
const (
	FateExported     Fate = "exported"
	FateOutsideScope Fate = "outside_scope"
	FateAfterPoint   Fate = "after_the_point"
	// FateExpired was destroyed by retention, as a disappearing message, or with its channel.
	FateExpired Fate = "expired"
	FateErased  Fate = "erased"
	// FateNeverStored is an imported attachment of which only the name came.
	FateNeverStored Fate = "never_stored"
	FateUnreadable  Fate = "unreadable"
)

// Digest returns a SHA-256 as manifests write it.
func Digest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}
