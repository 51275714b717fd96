package dunlin

import (
	"context"
	"iter"
	"net/http"

	"github.com/dunlin-im/dunlin/protocol"
)

const holdsPath = "/v1/admin/holds"

// CreateHold places a legal hold, which is in force in every region once this returns nil.
// This and the other calls about holds need the compliance role, and are safe to repeat.
func (c *Client) CreateHold(ctx context.Context, hold protocol.HoldRequest) (protocol.Hold, error) {
	return call[protocol.Hold](ctx, c, request{method: http.MethodPost, path: holdsPath, body: hold})
}

// Holds yields the holds, in force and released, by matter.
func (c *Client) Holds(ctx context.Context) iter.Seq2[protocol.Hold, error] {
	return listAll(ctx, c, holdsPath, nil, func(p protocol.HoldPage) ([]protocol.Hold, protocol.Paging) { return p.Holds, p.Paging })
}

// Hold returns a matter's hold: the one in force, or else the last that was released.
func (c *Client) Hold(ctx context.Context, matter string) (protocol.Hold, error) {
	return callItem[protocol.Hold](ctx, c, holdsPath, matter, request{method: http.MethodGet})
}

// AmendHold changes what a hold covers.
func (c *Client) AmendHold(ctx context.Context, matter string, amendment protocol.HoldAmendment) (protocol.Hold, error) {
	return callItem[protocol.Hold](ctx, c, holdsPath, matter, request{method: http.MethodPatch, body: amendment})
}

// ReleaseHold ends a hold. Whatever only it kept from retention or erasure is then destroyed.
func (c *Client) ReleaseHold(ctx context.Context, matter string) (protocol.Hold, error) {
	return callItem[protocol.Hold](ctx, c, holdsPath, matter, request{method: http.MethodPost, path: "/release"})
}
