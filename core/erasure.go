package core

import (
	"context"

	"github.com/dunlin-im/dunlin/core/erasure"
)

func (f *front) wireErasure(context.Context, Config) error {
	erasure.Records{Region: f.region, People: f.api.People, Presence: f.api.Presence, Push: f.api.Push, Files: f.api.Files}.Serve()
	return nil
}
