package main

import (
	"context"

	"github.com/dunlin-im/dunlin/core"
)

type searchFlags struct{}

func (f *searchFlags) configureSearch(context.Context, *site, *core.Config) error { return nil }
