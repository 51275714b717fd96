package files

import (
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/protocol"
)

// Rendition is which of a file's contents is wanted.
type Rendition string

// The renditions, each named by how its path ends.
const (
	Original  Rendition = ""
	Thumbnail Rendition = "/thumbnail"
)

// sandboxPolicy gives whatever a browser does display no origin and no script.
const sandboxPolicy = "sandbox; default-src 'none'; img-src 'self'; media-src 'self'; style-src 'unsafe-inline'"

// showsInline lists the types that a browser can only display or play.
func showsInline(contentType string) bool {
	switch mediaType, _, _ := strings.Cut(contentType, ";"); mediaType {
	case "image/jpeg", "image/png", "image/apng", "image/gif", "image/webp", "image/avif",
		"video/mp4", "video/webm", "video/quicktime", "video/ogg", "video/x-m4v",
		"audio/mpeg", "audio/mp4", "audio/x-m4a", "audio/aac", "audio/ogg", "audio/wav", "audio/flac",
		"text/plain":
		return true
	}
	return false
}

// Download answers a GET or HEAD, unless it returns an error.
func (s *Service) Download(w http.ResponseWriter, r *http.Request, c channel.Caller, id string, wanted Rendition) error {
	if _, err := s.localRef(r.Context(), c.Workspace, id); err != nil {
		return err
	}
	f, err := s.readable(r.Context(), c, id)
	if err != nil {
		return err
	}
	parts, contentType, disposition := f.Parts, f.File.ContentType, "inline"
	parameters := map[string]string{"filename": f.File.Name}
	switch {
	case wanted == Thumbnail && !f.File.HasThumbnail:
		return protocol.Errorf(protocol.CodeNotFound, "file %q has no thumbnail", id)
	case wanted == Thumbnail:
		parts, contentType, parameters = []object{f.Thumbnail}, f.ThumbnailType, nil
	case !showsInline(contentType):
		// Under its own type, a script or a style sheet could be included by a page of ours.
		contentType, disposition = "application/octet-stream", "attachment"
	}
	response := hold(w)
	header := response.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Disposition", mime.FormatMediaType(disposition, parameters))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", sandboxPolicy)
	header.Set("Referrer-Policy", "no-referrer")
	// A browser may keep a copy, but must ask before each use, and is then checked again.
	header.Set("Cache-Control", "private, no-cache")
	header.Set("ETag", `"`+id+string(wanted)+`"`)
	if strings.Contains(r.Header.Get("Range"), ",") {
		r.Header.Del("Range") // each of many ranges would be a request to storage
	}

	content := s.open(r.Context(), f.ref, parts)
	defer content.Close()
	http.ServeContent(response, r, "", time.Time{}, content)
	switch err := s.StorageError(content.failure); {
	case response.started: // if it ended early, the client sees less than the length it was told
		return nil
	case err != nil:
		return err
	case response.status == http.StatusRequestedRangeNotSatisfiable:
		response.passOn("Content-Range")
		return refusal(protocol.CodeInvalidArgument, response.status, "the range is not inside the file")
	case response.refused():
		return refusal(protocol.CodeConflict, response.status, "the file does not match the request's condition")
	}
	response.start()
	return nil
}
