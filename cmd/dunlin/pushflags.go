package main

import (
	"context"

	"github.com/dunlin-im/dunlin/core"
)

type pushFlags struct{}

func (f *pushFlags) configurePush(context.Context, *site, *core.Config) error { return nil }
