package dunlin

import (
	"context"
	"fmt"
	"io"
	"net/http"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	webhooksPath = "/v1/admin/webhooks"
	sendHookPath = "/v1/admin/send-hook"
)

// ReadWebhook returns what a request to a webhook's receiver holds. It fails unless the
// request was signed with secret in the last five minutes.
func ReadWebhook(r *http.Request, secret string) (protocol.WebhookPayload, error) {
	return readSigned[protocol.WebhookPayload](r, secret)
}

// ReadSendHook is [ReadWebhook] for the before-send hook. Answer with a [protocol.Verdict].
func ReadSendHook(r *http.Request, secret string) (protocol.SendHookPayload, error) {
	return readSigned[protocol.SendHookPayload](r, secret)
}

func readSigned[T any](r *http.Request, secret string) (payload T, err error) {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return payload, fmt.Errorf("read the secret: %w", err)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, protocol.MaxBodyBytes))
	if err != nil {
		return payload, fmt.Errorf("read the body: %w", err)
	}
	if err := verifier.Verify(body, r.Header); err != nil {
		return payload, err
	}
	err = protocol.Unmarshal(body, &payload)
	return payload, err
}

// CreateWebhook adds a webhook. Its secret is not given again. This and all the calls
// below need the admin role.
func (c *Client) CreateWebhook(ctx context.Context, settings protocol.WebhookSettings) (protocol.Webhook, error) {
	return call[protocol.Webhook](ctx, c, request{method: http.MethodPost, path: webhooksPath, body: settings, unrepeatable: true})
}

// Webhooks lists the workspace's webhooks, with their states.
func (c *Client) Webhooks(ctx context.Context) ([]protocol.Webhook, error) {
	list, err := call[protocol.WebhookList](ctx, c, request{method: http.MethodGet, path: webhooksPath})
	return list.Webhooks, err
}

// Webhook returns one webhook, with its state.
func (c *Client) Webhook(ctx context.Context, id string) (protocol.Webhook, error) {
	return callItem[protocol.Webhook](ctx, c, webhooksPath, id, request{method: http.MethodGet})
}

// UpdateWebhook changes, pauses or resumes a webhook.
func (c *Client) UpdateWebhook(ctx context.Context, id string, update protocol.WebhookUpdate) (protocol.Webhook, error) {
	return callItem[protocol.Webhook](ctx, c, webhooksPath, id, request{method: http.MethodPatch, body: update})
}

// RotateWebhookSecret gives a webhook a new secret. The old one also signs for 24 hours.
func (c *Client) RotateWebhookSecret(ctx context.Context, id string) (protocol.Webhook, error) {
	return callItem[protocol.Webhook](ctx, c, webhooksPath, id, request{method: http.MethodPost, path: "/rotate", unrepeatable: true})
}

// ReplayWebhook starts a webhook again from a moment.
func (c *Client) ReplayWebhook(ctx context.Context, id string, from protocol.TS) (protocol.Webhook, error) {
	return callItem[protocol.Webhook](ctx, c, webhooksPath, id, request{method: http.MethodPost, path: "/replay", body: protocol.ReplayRequest{From: from}})
}

// DeleteWebhook deletes a webhook.
func (c *Client) DeleteWebhook(ctx context.Context, id string) error {
	_, err := callItem[protocol.Webhook](ctx, c, webhooksPath, id, request{method: http.MethodDelete})
	return err
}

// SetSendHook sets the before-send hook. Its secret is given only if there was no hook.
func (c *Client) SetSendHook(ctx context.Context, settings protocol.SendHookSettings) (protocol.SendHook, error) {
	return call[protocol.SendHook](ctx, c, request{method: http.MethodPut, path: sendHookPath, body: settings, unrepeatable: true})
}

// SendHook returns the before-send hook.
func (c *Client) SendHook(ctx context.Context) (protocol.SendHook, error) {
	return call[protocol.SendHook](ctx, c, request{method: http.MethodGet, path: sendHookPath})
}

// RotateSendHookSecret is [Client.RotateWebhookSecret] for the before-send hook.
func (c *Client) RotateSendHookSecret(ctx context.Context) (protocol.SendHook, error) {
	return call[protocol.SendHook](ctx, c, request{method: http.MethodPost, path: sendHookPath + "/rotate", unrepeatable: true})
}

// RemoveSendHook removes the before-send hook.
func (c *Client) RemoveSendHook(ctx context.Context) error {
	_, err := call[protocol.SendHook](ctx, c, request{method: http.MethodDelete, path: sendHookPath})
	return err
}
