package rest

import (
	"net/http"

	"github.com/dunlin-im/dunlin/core/webhook"
	"github.com/dunlin-im/dunlin/protocol"
)

// WebhooksServices is what these routes call. It is set before any request arrives.
type WebhooksServices struct{ Webhooks *webhook.Service }

func (c *call) webhookID() string { return c.request.PathValue("webhook_id") }

func webhookRoutes() []route {
	const all, one, sendHook = "/v1/admin/webhooks", "/v1/admin/webhooks/{webhook_id}", "/v1/admin/send-hook"
	routes := []route{
		withBody(
			operation{id: "createWebhook", method: http.MethodPost, path: all, summary: "Add a webhook, and show its secret", creates: true},
			func(c *call, settings *protocol.WebhookSettings) (*protocol.Webhook, error) {
				c.status = http.StatusCreated
				return c.Webhooks.Create(c.ctx, c.workspace, settings)
			},
		),
		bodiless(
			operation{id: "listWebhooks", method: http.MethodGet, path: all, summary: "List the webhooks, with their states"},
			func(c *call) (*protocol.WebhookList, error) { return c.Webhooks.List(c.ctx, c.workspace), nil },
		),
		bodiless(
			operation{id: "getWebhook", method: http.MethodGet, path: one, summary: "Read a webhook, with its state"},
			func(c *call) (*protocol.Webhook, error) { return c.Webhooks.Get(c.ctx, c.workspace, c.webhookID()) },
		),
		withBody(
			operation{id: "updateWebhook", method: http.MethodPatch, path: one, summary: "Change, pause or resume a webhook"},
			func(c *call, update *protocol.WebhookUpdate) (*protocol.Webhook, error) {
				return c.Webhooks.Update(c.ctx, c.workspace, c.webhookID(), update)
			},
		),
		bodiless(
			operation{id: "deleteWebhook", method: http.MethodDelete, path: one, summary: "Delete a webhook"},
			func(c *call) (*protocol.Webhook, error) { return c.Webhooks.Delete(c.ctx, c.workspace, c.webhookID()) },
		),
		bodiless(
			operation{id: "rotateWebhookSecret", method: http.MethodPost, path: one + "/rotate", summary: "Give a webhook a new secret, and show it"},
			func(c *call) (*protocol.Webhook, error) { return c.Webhooks.Rotate(c.ctx, c.workspace, c.webhookID()) },
		),
		withBody(
			operation{id: "replayWebhook", method: http.MethodPost, path: one + "/replay", summary: "Start a webhook again from a moment"},
			func(c *call, replay *protocol.ReplayRequest) (*protocol.Webhook, error) {
				return c.Webhooks.Replay(c.ctx, c.workspace, c.webhookID(), replay)
			},
		),
		withBody(
			operation{id: "setSendHook", method: http.MethodPut, path: sendHook, summary: "Set the before-send hook, and show its secret if it is new"},
			func(c *call, settings *protocol.SendHookSettings) (*protocol.SendHook, error) {
				return c.Webhooks.SetSendHook(c.ctx, c.workspace, *settings)
			},
		),
		bodiless(
			operation{id: "getSendHook", method: http.MethodGet, path: sendHook, summary: "Read the before-send hook"},
			func(c *call) (*protocol.SendHook, error) { return c.Webhooks.SendHook(c.workspace) },
		),
		bodiless(
			operation{id: "removeSendHook", method: http.MethodDelete, path: sendHook, summary: "Remove the before-send hook"},
			func(c *call) (*protocol.SendHook, error) { return c.Webhooks.RemoveSendHook(c.ctx, c.workspace) },
		),
		bodiless(
			operation{id: "rotateSendHookSecret", method: http.MethodPost, path: sendHook + "/rotate", summary: "Give the before-send hook a new secret, and show it"},
			func(c *call) (*protocol.SendHook, error) { return c.Webhooks.RotateSendHook(c.ctx, c.workspace) },
		),
	}
	for i, r := range routes {
		routes[i] = restricted(r, protocol.RoleAdmin)
	}
	return routes
}
