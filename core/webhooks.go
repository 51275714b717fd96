package core

import "context"

// WebhooksConfig configures webhooks.
type WebhooksConfig struct{}

func (f *front) wireWebhooks(context.Context, Config) error { return nil }
