package main

import (
	"context"
	"net/netip"

	"github.com/dunlin-im/dunlin/core"
)

type importFlags struct {
	ImportAllowNetwork []netip.Prefix `placeholder:"CIDR" group:"Imports" help:"Networks that are not public, but that any workspace's imports may download files from, by http too."`
}

func (f *importFlags) configureImports(_ context.Context, _ *site, config *core.Config) error {
	config.Imports.Rule.Allowed = f.ImportAllowNetwork
	return nil
}
