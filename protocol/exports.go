package protocol

import (
	"slices"
	"time"
)

const (
	// ExportsPath is that of a workspace's exports, and ExportLinksPath starts those of
	// signed links to them.
	ExportsPath = "/v1/admin/exports"
	// ExportLinksPath starts the signed links to exports.
	ExportLinksPath = FileLinksPath + "exports/"

	// ExportLifetime is how long the servers keep an export that has ended.
	ExportLifetime = 7 * 24 * time.Hour
	// MaxZipFiles bounds an export that is downloaded as one zip, whose index is held in memory.
	MaxZipFiles = 500_000
	// ManifestPart names the download that has only the manifest and its signature.
	ManifestPart = "manifest"
)

// ExportFormat is how an export's events are written.
type ExportFormat string

// The formats.
const (
	FormatJSONL   ExportFormat = "jsonl"
	FormatCSV     ExportFormat = "csv"
	FormatParquet ExportFormat = "parquet"
	FormatRSMF    ExportFormat = "rsmf"
	FormatHTML    ExportFormat = "html"
)

// ExportFormats returns them all.
func ExportFormats() []ExportFormat {
	return []ExportFormat{FormatJSONL, FormatCSV, FormatParquet, FormatRSMF, FormatHTML}
}

// ExportRequest asks for an export. With no hold, user or channel it covers the workspace.
type ExportRequest struct {
	Format ExportFormat `json:"format" enum:"jsonl,csv,parquet,rsmf,html"`
	Hold   string       `json:"hold,omitzero" doc:"A hold's matter. Users and channels add to its scope, and dates narrow it."`
	Scope
	AccessRequest bool   `json:"access_request,omitzero" doc:"Only what the one user in users did, and what is kept about them. Nobody else's messages."`
	TimeZone      string `json:"time_zone,omitzero" doc:"The zone that times are written in, such as Europe/Paris or +05:30. UTC by default."`
}

// Validate checks all but the scope, which a hold may complete, and the time zone.
func (r *ExportRequest) Validate() error {
	switch {
	case !slices.Contains(ExportFormats(), r.Format):
		return Errorf(CodeInvalidArgument, "format must be jsonl, csv, parquet, rsmf or html, not %.40q", r.Format)
	case r.AccessRequest && (len(r.Users) != 1 || len(r.Channels) > 0 || r.All || r.Hold != ""):
		return Errorf(CodeInvalidArgument, "an access request takes exactly one user, and no channel or hold")
	}
	return nil
}

// ExportCounts is how much an export, or a part of one, holds.
type ExportCounts struct {
	Channels int64 `json:"channels" doc:"Those with an exported event."`
	Events   int64 `json:"events"`
	Messages int64 `json:"messages" doc:"The events that are messages or replies."`
	// Attachments counts those whose bytes are in the export.
	Attachments int64 `json:"attachments"`
	Destroyed   int64 `json:"destroyed" doc:"Events in the dates that had expired or been erased."`
	Unreadable  int64 `json:"unreadable" doc:"Events and attachments that could not be read. Any fails the export."`
	Files       int64 `json:"files" doc:"The files that were written, beside the manifests."`
	Bytes       int64 `json:"bytes"`
}

// Add adds another's counts.
func (c *ExportCounts) Add(other ExportCounts) {
	c.Channels += other.Channels
	c.Events += other.Events
	c.Messages += other.Messages
	c.Attachments += other.Attachments
	c.Destroyed += other.Destroyed
	c.Unreadable += other.Unreadable
	c.Files += other.Files
	c.Bytes += other.Bytes
}

// Export is a job that writes events to files. Its scope is the one in effect, a hold's included.
type Export struct {
	Job
	ExportRequest
	AsOf TS `json:"as_of" doc:"No event after this moment is in it."`
	// Downloadable can be set on a failed export too, whose manifest lists what it lacks.
	Downloadable bool         `json:"downloadable" doc:"All is written. If it failed even so, its manifest lists what could not be read."`
	Counts       ExportCounts `json:"counts" doc:"Of the regions that have finished."`
	ExpiresTS    TS           `json:"expires_ts,omitzero" doc:"When the servers delete it."`
}

// ExportPage is a page of exports, newest first.
type ExportPage struct {
	Exports []Export `json:"exports"`
	Paging
}

// ExportsDeleted says how many exports were deleted.
type ExportsDeleted struct {
	Deleted int `json:"deleted"`
}

// ExportKey is the key that signs a workspace's exports.
type ExportKey struct {
	PublicKey   []byte `json:"public_key" doc:"Ed25519."`
	Fingerprint string `json:"fingerprint" doc:"The SHA-256 of the public key's 32 bytes, in hex."`
}
