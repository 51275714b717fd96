package files

import (
	"bytes"
	"context"
	"time"

	"github.com/gabriel-vasile/mimetype"
)

// previewTimeout bounds the wait for memory and the decoding, together.
const previewTimeout = 15 * time.Second

// finish describes an upload whose parts are all stored. The type comes from the bytes
// alone: nothing that a client claims is kept.
func (s *Service) finish(ctx context.Context, r ref, next *record) error {
	ctx, cancel := context.WithTimeout(ctx, previewTimeout+stepTimeout)
	defer cancel()
	content := s.open(ctx, r, next.Parts)
	defer content.Close()
	detected, err := mimetype.DetectReader(content)
	if err != nil {
		return s.StorageError(err)
	}
	next.Finished, next.File.ContentType = true, detected.String()

	previewing, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	found, err := s.previews.Make(previewing, next.File.ContentType, content)
	if content.failure != nil {
		return s.StorageError(content.failure)
	}
	if err != nil {
		s.Logger.Debug("an image gets no thumbnail", "file", r.id, "error", err)
	}
	next.File.Width, next.File.Height = found.Width, found.Height
	if found.Thumbnail == nil {
		return nil
	}
	next.File.HasThumbnail, next.ThumbnailType = true, found.ThumbnailType
	next.Thumbnail, err = s.put(ctx, r, bytes.NewReader(found.Thumbnail))
	return err
}
