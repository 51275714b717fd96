package dunlin

import (
	"context"
	"iter"
	"net/http"

	"github.com/dunlin-im/dunlin/protocol"
)

const tieringRunsPath = "/v1/admin/tiering/runs"

// StartTieringRun queues a pass that applies the workspace's retention and moves all that
// is due to cold files, and returns at once. It needs an admin.
func (c *Client) StartTieringRun(ctx context.Context) (protocol.TieringRun, error) {
	return call[protocol.TieringRun](ctx, c, request{method: http.MethodPost, path: tieringRunsPath})
}

// TieringRun returns how far a pass has come, or what it did. It needs an admin.
func (c *Client) TieringRun(ctx context.Context, id string) (protocol.TieringRun, error) {
	return call[protocol.TieringRun](ctx, c, request{method: http.MethodGet, path: tieringRunsPath + segment(id)})
}

// TieringRuns yields the latest passes that were asked for, newest first. It needs an admin.
func (c *Client) TieringRuns(ctx context.Context) iter.Seq2[protocol.TieringRun, error] {
	return paged(Page{}, func(page Page) ([]protocol.TieringRun, protocol.Paging, error) {
		got, err := call[protocol.TieringRunPage](ctx, c, request{method: http.MethodGet, path: tieringRunsPath, query: page.values()})
		return got.Runs, got.Paging, err
	})
}
