package core

import (
	"context"

	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// alone is the chat.Backend, workspace.Regions and peers.Peers of a core with no
// others: every shard is here, and the store is the only region.
type alone struct {
	*shard.Set
	store.Store
	peers.Handlers
}

func (a *alone) Place(_ context.Context, _ store.ChannelID, region string) error {
	if region == "" || region == embeddedRegion {
		return nil
	}
	return protocol.Errorf(protocol.CodeInvalidArgument, "region %.40q does not exist: this server has only %q", region, embeddedRegion)
}

func (a *alone) ChannelsOf(ctx context.Context, workspace, user string) (ids, missing []string, err error) {
	ids, err = a.Store.ChannelsOf(ctx, workspace, user)
	return ids, nil, err
}

func (a *alone) PublicChannels(ctx context.Context, workspace, query, after string, limit int) (ids, missing []string, err error) {
	ids, err = history.PublicChannels(ctx, a.Store, workspace, query, after, limit)
	return ids, nil, err
}

func (a *alone) HistoryIn(string) store.Tiers { return a.Tiers() }

func (a *alone) InRegion(ctx context.Context, _, name string, body []byte) ([]byte, error) {
	return a.Serve(ctx, name, body)
}

func (a *alone) AtOwner(ctx context.Context, _, _, name string, body []byte) ([]byte, error) {
	return a.Serve(ctx, name, body)
}

func (a *alone) Everywhere(ctx context.Context, name string, body []byte) []peers.Answer {
	answer := peers.Answer{Core: embeddedRegion, Region: embeddedRegion}
	answer.Body, answer.Err = a.Serve(ctx, name, body)
	return []peers.Answer{answer}
}

func (a *alone) RegionOf(context.Context, store.ChannelID) (string, error) {
	return embeddedRegion, nil
}

func (a *alone) LocalRegion() string              { return embeddedRegion }
func (a *alone) Changed() <-chan struct{}         { return nil }
func (a *alone) RegistryIn(string) store.Registry { return a.Store }
func (a *alone) Serving(region string) bool       { return region == embeddedRegion }
func (a *alone) Announce(string, []byte)          {}
