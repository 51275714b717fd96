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

// anyHome is for a node that takes the home region from the store.
const anyHome = ""

// epochCopyName is of a region's copy of the home region's epoch.
func epochCopyName() store.RecordName { return store.RecordName{Group: "epoch"} }

// fixDeployment returns what was fixed when the store was first used, fixing it now
// if this is that time. It refuses a store that belongs elsewhere.
func fixDeployment(ctx context.Context, registry store.Registry, shards int, region, home string) (*store.Deployment, error) {
	stored, err := getOrFix(ctx, registry, store.DeploymentName(), func() ([]byte, error) {
		return (&store.Deployment{Version: store.FormatVersion, Shards: uint32(shards), Epoch: newEpoch(), Region: region, HomeRegion: home}).MarshalVT()
	})
	if err != nil {
		return nil, err
	}
	return decodeDeployment(stored, region, home)
}

func newEpoch() string { return strings.ToLower(rand.Text()[:epochChars]) }

// renewEpoch tells clients and the search index that a region's history has gone back.
func renewEpoch(ctx context.Context, registry store.Registry, region string) error {
	epoch := newEpoch()
	_, err := store.Update(ctx, registry, store.DeploymentName(), func(stored []byte) ([]byte, error) {
		deployment, err := decodeDeployment(stored, region, anyHome)
		if err != nil {
			return nil, err
		}
		deployment.Epoch = epoch
		return deployment.MarshalVT()
	})
	return err
}

func decodeDeployment(stored []byte, region, home string) (*store.Deployment, error) {
	deployment, err := store.DecodeDeployment(stored)
	switch {
	case err != nil:
		return nil, err
	case deployment.Region != region:
		return nil, fmt.Errorf("the store belongs to region %s, not %s: each region needs its own keyspace", deployment.Region, region)
	case home != anyHome && deployment.HomeRegion != home:
		return nil, fmt.Errorf("region %s was set up with --home-region %s, not %s: it must be the same on every core, for good", region, deployment.HomeRegion, home)
	}
	return deployment, nil
}

// getOrFix returns a record that is written once, by whoever needs it first.
func getOrFix(ctx context.Context, registry store.Registry, name store.RecordName, first func() ([]byte, error)) ([]byte, error) {
	stored, err := registry.Get(ctx, name)
	if stored != nil || err != nil {
		return stored, err
	}
	value, err := first()
	if err != nil {
		return nil, err
	}
	return registry.Swap(ctx, name, nil, value)
}
