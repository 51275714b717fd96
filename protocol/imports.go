package protocol

import "time"

// The paths of imports, and of the archives that they read.
const (
	ImportsPath       = "/v1/admin/imports"
	ImportUploadsPath = ImportsPath + "/uploads"
)

const (
	// ImportPartBytes is the size of each part of an archive but the last.
	ImportPartBytes = 8 << 20
	// MaxImportParts bounds an archive, at 512 GiB.
	MaxImportParts = 1 << 16
	// MaxUserMapBytes bounds the CSV of a user map.
	MaxUserMapBytes = 32 << 20
	// ImportUploadLifetime is how long an upload that is not imported is kept after its last part.
	ImportUploadLifetime = 24 * time.Hour
)

// ImportUpload is where an archive is sent, in parts.
type ImportUpload struct {
	ID        string `json:"id"`
	PartBytes int64  `json:"part_bytes" doc:"The size of each part but the last."`
}

// ImportUserMap describes a user map that has been taken.
type ImportUserMap struct {
	Rows int `json:"rows"`
}

// ImportRequest starts the import of a Slack export.
type ImportRequest struct {
	UploadID      string `json:"upload_id" doc:"It becomes the import's id, so a repeat starts no second one."`
	Size          int64  `json:"size" doc:"The archive's, in bytes."`
	DownloadFiles bool   `json:"download_files,omitzero" doc:"Fetch the files that the archive has only links to."`
}

// Import is the job that imports one archive.
type Import struct {
	Job
	Report *ImportReport `json:"report,omitzero" doc:"What it did, or has done so far."`
}

// ImportPage is a page of imports, newest first.
type ImportPage struct {
	Imports []Import `json:"imports"`
	Paging
}

// ImportReport counts what an import added. What was there already is not counted.
type ImportReport struct {
	Channels        int64 `json:"channels"`
	PrivateChannels int64 `json:"private_channels"`
	DMs             int64 `json:"dms"`
	Groups          int64 `json:"groups"`
	Members         int64 `json:"members"`
	Users           int64 `json:"users" doc:"Profiles."`
	Messages        int64 `json:"messages" doc:"Top-level ones."`
	Replies         int64 `json:"replies"`
	Edits           int64 `json:"edits"`
	Reactions       int64 `json:"reactions"`
	Pins            int64 `json:"pins"`
	Files           int64 `json:"files"`

	AlreadyImported int64 `json:"already_imported" doc:"Messages and replies that an earlier import added."`
	// Skipped and Adjusted are in the order of their reasons.
	Skipped  []ImportNote `json:"skipped" doc:"What was left out."`
	Adjusted []ImportNote `json:"adjusted" doc:"What was imported, but not as the export has it."`
}

// ImportNote is all that was skipped or adjusted for one reason.
type ImportNote struct {
	Reason   string   `json:"reason" doc:"A stable code."`
	Detail   string   `json:"detail"`
	Count    int64    `json:"count"`
	Examples []string `json:"examples" doc:"Where in the archive the first few are."`
}
