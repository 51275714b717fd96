package dunlin

import (
	"context"
	"net/http"
	"net/url"

	"github.com/dunlin-im/dunlin/protocol"
)

const retentionPath = "/v1/admin/retention"

// RetentionQuery names the kind or the channel whose terms are wanted, or neither.
type RetentionQuery struct {
	Kind      protocol.Kind
	ChannelID string
}

// Retention returns the workspace's settings. This and the other calls about retention
// need the admin or compliance role.
func (c *Client) Retention(ctx context.Context, q RetentionQuery) (protocol.RetentionSettings, error) {
	query := url.Values{"kind": {string(q.Kind)}, "channel_id": {q.ChannelID}}
	return call[protocol.RetentionSettings](ctx, c, request{method: http.MethodGet, path: retentionPath, query: query})
}

// PreviewRetention counts what a change would move or destroy, and changes nothing.
func (c *Client) PreviewRetention(ctx context.Context, change protocol.RetentionChange) (protocol.RetentionPreview, error) {
	return call[protocol.RetentionPreview](ctx, c, request{method: http.MethodPost, path: retentionPath + "/preview", body: change})
}

// ChangeRetention changes some settings. One that would destroy messages is refused
// with [protocol.CodeConflict] unless it has Confirm set.
func (c *Client) ChangeRetention(ctx context.Context, change protocol.RetentionChange) (protocol.RetentionSettings, error) {
	return call[protocol.RetentionSettings](ctx, c, request{method: http.MethodPatch, path: retentionPath, body: change})
}

// Storage returns the workspace's messages and bytes by region and tier, and what is due.
func (c *Client) Storage(ctx context.Context) (protocol.StorageReport, error) {
	return call[protocol.StorageReport](ctx, c, request{method: http.MethodGet, path: retentionPath + "/storage"})
}
