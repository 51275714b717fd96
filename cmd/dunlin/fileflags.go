package main

import (
	"context"

	"github.com/dunlin-im/dunlin/core"
)

type fileFlags struct{}

func (f *fileFlags) configureFiles(context.Context, *site, *core.Config) error { return nil }
