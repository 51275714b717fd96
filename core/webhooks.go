package core

import (
	"context"

	"github.com/dunlin-im/dunlin/core/webhook"
	"github.com/dunlin-im/dunlin/internal/netguard"
)

// WebhooksConfig configures webhooks.
type WebhooksConfig struct {
	// Rule says what webhooks and before-send hooks may reach.
	Rule netguard.Rule
}

func (f *front) wireWebhooks(_ context.Context, config Config) error {
	service := webhook.New(webhook.Config{Rule: config.Webhooks.Rule, Chat: f.chat, Workspaces: f.workspaces, Peers: f.peers, Logger: config.Logger, Telemetry: config.Telemetry})
	f.api.Webhooks = service
	f.chat.Screens = append(f.chat.Screens, service)
	f.shards.Followers = append(f.shards.Followers, service.Follow)
	f.closers = append(f.closers, service.Close)
	// Push depends on this too.
	f.run(f.workspaces.CacheEnlisted)
	return nil
}
