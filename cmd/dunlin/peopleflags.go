package main

import (
	"context"

	"github.com/dunlin-im/dunlin/core"
)

type peopleFlags struct{}

func (f *peopleFlags) configurePeople(context.Context, *site, *core.Config) error { return nil }
