package protocol

import (
	"cmp"
	"strings"
	"time"
)

// The paths under which files travel.
const (
	FilesPath = "/v1/files"
	// UploadsPath speaks the tus protocol.
	UploadsPath = "/v1/uploads"
)

// Limits on files.
const (
	DefaultMaxFileBytes = 2 << 30
	// DefaultMaxUnsentBytes bounds one user's uploads that are in no message.
	DefaultMaxUnsentBytes = 10 << 30
	MaxFileNameChars      = 255
	// MaxUnsentFiles bounds their number, finished or not.
	MaxUnsentFiles = 256
	// UnsentFileLifetime is how long such an upload is kept after it last changed.
	UnsentFileLifetime = 24 * time.Hour

	DefaultLinkLifetime = 15 * time.Minute
	MaxLinkLifetime     = 4 * time.Hour
)

// IsTransferPath reports whether a request to path may carry a file, either way.
func IsTransferPath(path string) bool {
	return strings.HasPrefix(path, FilesPath) || strings.HasPrefix(path, UploadsPath) || strings.HasPrefix(path, FileLinksPath) ||
		strings.HasPrefix(path, ExportsPath) || strings.HasPrefix(path, ImportUploadsPath+"/")
}

// CheckFileName checks the name that an upload gives its file.
func CheckFileName(name string) error {
	const field = "the file's name"
	return cmp.Or(checkPrintable(field, name), checkChars(field, name, MaxFileNameChars))
}

// FileIDs names uploads. In JSON each is an id, or an object with one, such as a [File].
type FileIDs []string

// UnmarshalJSON takes both forms.
func (ids *FileIDs) UnmarshalJSON(data []byte) error {
	var items []RawJSON
	if Unmarshal(data, &items) != nil {
		return Errorf(CodeMalformed, `field "files" must be an array`)
	}
	*ids = nil
	for _, item := range items {
		var file struct {
			ID string `json:"id"`
		}
		var into any = &file.ID
		if item.Kind() == '{' {
			into = &file
		}
		if Unmarshal(item, into) != nil || file.ID == "" {
			return Errorf(CodeMalformed, "each of files must be an upload's id, or an object with that id")
		}
		*ids = append(*ids, file.ID)
	}
	return nil
}

// FileLink gives a file to a page, which cannot put a token on an image or a video.
// Whoever holds it reads the file as the user who asked for it.
type FileLink struct {
	URL          string    `json:"url" doc:"The file. It is relative to the server's base URL."`
	ThumbnailURL string    `json:"thumbnail_url,omitzero" doc:"Its thumbnail, if it has one."`
	ExpiresAt    time.Time `json:"expires_at"`
}
