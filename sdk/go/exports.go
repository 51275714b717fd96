package dunlin

import (
	"context"
	"io"
	"iter"
	"net/http"
	"net/url"

	"github.com/dunlin-im/dunlin/protocol"
)

// CreateExport starts an export. This and all the calls below need the compliance role.
func (c *Client) CreateExport(ctx context.Context, req protocol.ExportRequest) (protocol.Export, error) {
	return call[protocol.Export](ctx, c, request{method: http.MethodPost, path: protocol.ExportsPath, body: req, unrepeatable: true})
}

// Export returns one export, with its progress.
func (c *Client) Export(ctx context.Context, id string) (protocol.Export, error) {
	return callItem[protocol.Export](ctx, c, protocol.ExportsPath, id, request{method: http.MethodGet})
}

// Exports yields the workspace's exports, newest first.
func (c *Client) Exports(ctx context.Context) iter.Seq2[protocol.Export, error] {
	return listAll(ctx, c, protocol.ExportsPath, nil, func(p protocol.ExportPage) ([]protocol.Export, protocol.Paging) { return p.Exports, p.Paging })
}

// CancelExport stops an export that has not ended.
func (c *Client) CancelExport(ctx context.Context, id string) (protocol.Export, error) {
	return callItem[protocol.Export](ctx, c, protocol.ExportsPath, id, request{method: http.MethodPost, path: "/cancel"})
}

// DeleteExport stops an export, and deletes the servers' copy.
func (c *Client) DeleteExport(ctx context.Context, id string) error {
	_, err := callItem[protocol.ExportsDeleted](ctx, c, protocol.ExportsPath, id, request{method: http.MethodDelete})
	return err
}

// DeleteFinishedExports deletes the servers' copies of all exports that have ended.
func (c *Client) DeleteFinishedExports(ctx context.Context) (protocol.ExportsDeleted, error) {
	return call[protocol.ExportsDeleted](ctx, c, request{method: http.MethodDelete, path: protocol.ExportsPath})
}

// ExportKey returns the public key that signs the workspace's exports.
func (c *Client) ExportKey(ctx context.Context) (protocol.ExportKey, error) {
	return call[protocol.ExportKey](ctx, c, request{method: http.MethodGet, path: protocol.ExportsPath + "/key"})
}

// ExportLink returns a short-lived link, relative to the server, to the whole export as a zip.
func (c *Client) ExportLink(ctx context.Context, id string) (protocol.FileLink, error) {
	return callItem[protocol.FileLink](ctx, c, protocol.ExportsPath, id, request{method: http.MethodPost, path: "/links"})
}

// DownloadExport returns a zip of the whole export, or if part is not empty of that:
// [protocol.ManifestPart], or a region, a slash and the hash of a part's manifest. The
// caller closes it. If it breaks off, a read fails.
func (c *Client) DownloadExport(ctx context.Context, id, part string) (io.ReadCloser, error) {
	if err := protocol.CheckID("the export's id", id); err != nil {
		return nil, err
	}
	r := request{method: http.MethodGet, path: protocol.ExportsPath + segment(id) + "/download"}
	if part != "" {
		r.query = url.Values{"part": {part}}
	}
	return c.stream(ctx, r)
}
