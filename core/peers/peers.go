// Package peers lets a feature call itself on other cores. An embedded server is its
// own only peer, so the feature is written once.
package peers

import (
	"context"
	"fmt"
	"sync"

	"github.com/dunlin-im/dunlin/core/store"
)

// Handler serves one named call. It must be safe to repeat: a call that got no answer
// is sent again. An error other than a *protocol.Error reaches another core without its text.
type Handler func(ctx context.Context, body []byte) ([]byte, error)

// Answer is one core's answer to a call.
type Answer struct {
	Core, Region string
	Body         []byte
	Err          error
}

// Peers reaches every core, this one included. Bodies are at most a few megabytes, and
// a call is served for at most 15 s. A tiering node makes calls, and is given none.
type Peers interface {
	// Handle registers a call, before the core serves.
	Handle(name string, serve Handler)
	// LocalRegion is this core's region.
	LocalRegion() string
	// InRegion calls this core if it is in region, and otherwise one that is.
	InRegion(ctx context.Context, region, name string, body []byte) ([]byte, error)
	// Everywhere calls every core that can be reached, side by side.
	Everywhere(ctx context.Context, name string, body []byte) []Answer
	// Changed returns a channel that is closed when cores next come or go, which is
	// when a call to all of them is likeliest to have missed one.
	Changed() <-chan struct{}
	// RegionOf returns the region that stores a channel, or would say that there is none.
	RegionOf(ctx context.Context, id store.ChannelID) (string, error)
	// RegistryIn returns a region's own registry.
	RegistryIn(region string) store.Registry
}

// Routed is Peers for work that is cheaper when one core does all of it.
type Routed interface {
	Peers
	// AtOwner calls the one core of a region that key picks. While cores come and go,
	// two callers may pick differently.
	AtOwner(ctx context.Context, region, key, name string, body []byte) ([]byte, error)
}

// Handlers is the calls that one core serves. The zero value is ready to use.
type Handlers struct{ byName sync.Map }

// Handle implements [Peers].
func (h *Handlers) Handle(name string, serve Handler) { h.byName.Store(name, serve) }

// Serve runs a call on this core.
func (h *Handlers) Serve(ctx context.Context, name string, body []byte) ([]byte, error) {
	serve, known := h.byName.Load(name)
	if !known {
		return nil, fmt.Errorf("this core does not serve the call %q", name)
	}
	return serve.(Handler)(ctx, body)
}
