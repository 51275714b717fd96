package main

import (
	"context"
	"net/netip"

	"github.com/dunlin-im/dunlin/core"
)

type webhookFlags struct {
	WebhookAllowNetwork []netip.Prefix `placeholder:"CIDR" group:"Webhooks" help:"Networks that are not public, but that any workspace's webhooks and before-send hook may reach, by http too."`
}

func (f *webhookFlags) configureWebhooks(_ context.Context, _ *site, config *core.Config) error {
	config.Webhooks.Rule.Allowed = f.WebhookAllowNetwork
	return nil
}
