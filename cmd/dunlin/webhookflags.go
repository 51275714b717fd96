package main

import (
	"context"

	"github.com/dunlin-im/dunlin/core"
)

type webhookFlags struct{}

func (f *webhookFlags) configureWebhooks(context.Context, *site, *core.Config) error { return nil }
