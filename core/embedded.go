package core

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/socket"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

const (
	// embeddedRegion names the one region, and the one node, of an embedded server.
	embeddedRegion       = workspace.EmbeddedRegion
	embeddedProjectDelay = time.Second
)

// Embedded is a core that has its store to itself, for edges in the same process.
type Embedded struct {
	front  *front
	shards *shard.Set
}

var (
	_ relay.Connector = (*Embedded)(nil)
	_ relay.Neighbour = (*Embedded)(nil)
)

// Open recovers what the store holds, and returns once it can serve.
func Open(ctx context.Context, config Config) (*Embedded, error) {
	return openAlone(ctx, config, embeddedRegion, embeddedRegion)
}

func openAlone(ctx context.Context, config Config, region, home string) (*Embedded, error) {
	shards, deployment, err := config.newShards(ctx, region, home, embeddedProjectDelay)
	if err != nil {
		return nil, err
	}
	c, backend := &Embedded{shards: shards}, &alone{Set: shards, Store: config.Store}
	workspaces := &workspace.Workspaces{Regions: backend, Local: region, Home: home, Logger: config.Logger}
	epoch := func(context.Context) (string, error) { return deployment.Epoch, nil }
	if c.front, err = newFront(ctx, config, leaves{shards, backend, backend, workspaces, c.status, epoch, embeddedRegion}); err != nil {
		return nil, err
	}
	var acquiring errgroup.Group
	for number := range shards.Count() {
		acquiring.Go(func() error {
			_, err := shards.Acquire(ctx, number)
			return err
		})
	}
	if err := acquiring.Wait(); err != nil {
		return nil, errors.Join(err, c.Close(context.WithoutCancel(ctx)))
	}
	config.Telemetry.Depends("store", telemetry.Required, config.Store.Writable)
	return c, nil
}

// Close stops the core, after its edges have stopped. If it returns an error, the
// store may still be in use and must be left open.
func (c *Embedded) Close(ctx context.Context) error {
	c.front.stop()
	if err := c.shards.Close(ctx); err != nil {
		return err
	}
	return c.front.release()
}

func (c *Embedded) status(context.Context) *protocol.Status {
	node := protocol.NodeStatus{Name: embeddedRegion, Role: protocol.NodeEmbedded, Region: embeddedRegion, State: protocol.NodeServing, Sessions: c.shards.Directory.Sessions()}
	status := &protocol.Status{Nodes: []protocol.NodeStatus{node}, Shards: c.shards.Status()}
	for i := range status.Shards {
		status.Shards[i].Region, status.Shards[i].Owner = node.Region, node.Name
	}
	return status
}

// Connect implements [relay.Connector].
func (c *Embedded) Connect(edge relay.Host) relay.Link {
	return inProcess{c.front.sockets.Connect(embeddedRegion, uint64(time.Now().UnixNano()), edge), c}
}

// ServeREST answers a call from this process, whose caller needs no token.
func (c *Embedded) ServeREST(w http.ResponseWriter, r *http.Request, caller protocol.Bearer) {
	c.front.api.ServeREST(w, r, caller)
}

// InputWaited implements [relay.Neighbour].
func (c *Embedded) InputWaited(wait time.Duration) { c.shards.Load.InputWaited(wait) }

// Wrote implements [relay.Neighbour].
func (c *Embedded) Wrote(busy time.Duration) { c.shards.Load.Wrote(busy) }

type inProcess struct {
	*socket.Sessions
	core *Embedded
}

func (l inProcess) ServeREST(w http.ResponseWriter, r *http.Request, caller protocol.Bearer) {
	l.core.ServeREST(w, r, caller)
}

func (l inProcess) Ready() error {
	if err := l.core.shards.Store.Writable(); err != nil {
		return shard.Refusal(err)
	}
	return nil
}
