package dunlin

import (
	"cmp"
	"context"
	"iter"
	"net/http"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	searchPath  = "/v1/search"
	reindexPath = "/v1/admin/reindex"
)

// SearchPage returns a page of the messages that match, and their total.
func (c *Client) SearchPage(ctx context.Context, req protocol.SearchRequest) (protocol.SearchPage, error) {
	return call[protocol.SearchPage](ctx, c, request{method: http.MethodPost, path: searchPath, body: req})
}

// Search yields every message that matches. The request's Limit is the size of a page,
// not of the whole. If a region did not answer, a [*MissingRegionsError] follows the last.
func (c *Client) Search(ctx context.Context, req protocol.SearchRequest) iter.Seq2[protocol.SearchHit, error] {
	return acrossRegions(func(page Page) ([]protocol.SearchHit, protocol.Paging, []string, error) {
		next := req
		next.Cursor = cmp.Or(page.Cursor, req.Cursor)
		got, err := c.SearchPage(ctx, next)
		return got.Messages, got.Paging, got.MissingRegions, err
	})
}

// Reindex starts to rebuild the search index of each region where no rebuild is under
// way, and returns at once. It needs an admin of the default workspace.
func (c *Client) Reindex(ctx context.Context) (protocol.ReindexStatus, error) {
	return call[protocol.ReindexStatus](ctx, c, request{method: http.MethodPost, path: reindexPath})
}

// ReindexStatus returns how far the latest rebuild has come. It needs an admin of the
// default workspace.
func (c *Client) ReindexStatus(ctx context.Context) (protocol.ReindexStatus, error) {
	return call[protocol.ReindexStatus](ctx, c, request{method: http.MethodGet, path: reindexPath})
}
