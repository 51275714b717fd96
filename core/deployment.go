package core

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/dunlin-im/dunlin/core/store"
)

// DefaultShards is how many shards a new store gets.
const DefaultShards = 32

const epochChars = 8

// loadDeployment returns what was fixed when the store was first used, fixing it
// now if this is that time.
func loadDeployment(ctx context.Context, registry store.Registry, shards int) (*store.Deployment, error) {
	name := store.RecordName{Name: "deployment"}
	deployment := &store.Deployment{Version: store.FormatVersion, Shards: uint32(shards), Epoch: strings.ToLower(rand.Text()[:epochChars])}
	fresh, err := deployment.MarshalVT()
	if err != nil {
		return nil, err
	}
	stored, err := registry.Get(ctx, name)
	if stored == nil && err == nil {
		stored, err = registry.Swap(ctx, name, nil, fresh)
	}
	if err != nil {
		return nil, err
	}
	deployment.Reset()
	if err := deployment.UnmarshalVT(stored); err != nil {
		return nil, err
	}
	if deployment.Version > store.FormatVersion {
		return nil, fmt.Errorf("%w (format %d; this one reads %d)", store.ErrNewerFormat, deployment.Version, store.FormatVersion)
	}
	return deployment, nil
}
