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
// others: every shard is here, and the store is the only region that can be reached.
type alone struct {
	*shard.Set
	store.Store
	peers.Handlers
}

func (a *alone) Place(_ context.Context, _ store.ChannelID, region string) error {
	if region == "" || region == a.Region {
		return nil
	}
	return protocol.Errorf(protocol.CodeInvalidArgument, "region %.40q does not exist: this server has only %q", region, a.Region)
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
	answer := peers.Answer{Core: a.Region, Region: a.Region}
	answer.Body, answer.Err = a.Serve(ctx, name, body)
	return []peers.Answer{answer}
}

func (a *alone) RegionOf(context.Context, store.ChannelID) (string, error) {
	return a.Region, nil
}

func (a *alone) LocalRegion() string        { return a.Region }
func (a *alone) Changed() <-chan struct{}   { return nil }
func (a *alone) Serving(region string) bool { return region == a.Region }
func (a *alone) Announce(string, []byte)    {}

// RegistryIn takes no name for its own region, as a view that did not come from another core has none.
func (a *alone) RegistryIn(region string) store.Registry {
	if region != "" && region != a.Region {
		return elsewhere{}
	}
	return a.Store
}
