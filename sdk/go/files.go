package dunlin

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// fileRequest returns a request whose path is relative to one file.
func fileRequest(method, fileID, path string) (request, error) {
	// A file's id is made of the same characters as a channel's.
	return request{method: method, path: protocol.FilesPath + "/" + fileID + path}, protocol.CheckChannelID("the file's id", fileID)
}

// File describes a file.
func (c *Client) File(ctx context.Context, fileID string) (protocol.File, error) {
	r, err := fileRequest(http.MethodGet, fileID, "/info")
	if err != nil {
		return protocol.File{}, err
	}
	return call[protocol.File](ctx, c, r)
}

// DeleteFile deletes an upload of the caller's that is in no message.
func (c *Client) DeleteFile(ctx context.Context, fileID string) error {
	r, err := fileRequest(http.MethodDelete, fileID, "")
	if err == nil {
		_, err = call[struct{}](ctx, c, r)
	}
	return err
}

// FileLink returns absolute links to a file, for a page. A lifetime of zero is the default.
func (c *Client) FileLink(ctx context.Context, fileID string, lifetime time.Duration) (protocol.FileLink, error) {
	r, err := fileRequest(http.MethodPost, fileID, "/links")
	if err != nil {
		return protocol.FileLink{}, err
	}
	if lifetime != 0 {
		r.query = url.Values{"ttl": {lifetime.String()}}
	}
	link, err := call[protocol.FileLink](ctx, c, r)
	for _, relative := range []*string{&link.URL, &link.ThumbnailURL} {
		if *relative != "" {
			*relative = c.edges.base() + *relative
		}
	}
	return link, err
}
