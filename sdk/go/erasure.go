package dunlin

import (
	"context"
	"iter"
	"net/http"

	"github.com/dunlin-im/dunlin/protocol"
)

const erasuresPath = "/v1/admin/erasures"

// CreateErasure starts erasing a user; follow it with [Client.Erasure]. This and the other
// calls about erasures need the compliance role.
func (c *Client) CreateErasure(ctx context.Context, erasure protocol.ErasureRequest) (protocol.Erasure, error) {
	return call[protocol.Erasure](ctx, c, request{method: http.MethodPost, path: erasuresPath, body: erasure, unrepeatable: true})
}

// Erasure returns an erasure's progress and report.
func (c *Client) Erasure(ctx context.Context, id string) (protocol.Erasure, error) {
	return callItem[protocol.Erasure](ctx, c, erasuresPath, id, request{method: http.MethodGet})
}

// Erasures yields the erasures, newest first.
func (c *Client) Erasures(ctx context.Context) iter.Seq2[protocol.Erasure, error] {
	return listAll(ctx, c, erasuresPath, nil, func(p protocol.ErasurePage) ([]protocol.Erasure, protocol.Paging) { return p.Erasures, p.Paging })
}
