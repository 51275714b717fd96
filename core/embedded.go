package core

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/socket"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

const (
	// embeddedRegion names the one region, and the one node, of an embedded server.
	embeddedRegion       = "local"
	embeddedProjectDelay = 500 * time.Millisecond
)

// Embedded is a core that has its store to itself, for edges in the same process.
type Embedded struct {
	front  *front
	shards *shard.Set
}

var _ relay.Connector = (*Embedded)(nil)

// Open recovers what the store holds, and returns once it can serve.
func Open(ctx context.Context, config Config) (*Embedded, error) {
	shards, deployment, err := config.newShards(ctx, embeddedRegion, embeddedRegion, embeddedProjectDelay)
	if err != nil {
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
		return nil, errors.Join(err, shards.Close(context.WithoutCancel(ctx)))
	}
	c, backend := &Embedded{shards: shards}, &alone{shards, config.Store}
	workspaces := &workspace.Workspaces{Regions: backend, Local: embeddedRegion, Home: embeddedRegion, Logger: config.Logger}
	c.front = newFront(config, shards, backend, workspaces, c.status, func(context.Context) (string, error) { return deployment.Epoch, nil })
	return c, nil
}

// Close stops the core, after its edges have stopped. If it returns an error, the
// store may still be in use and must be left open.
func (c *Embedded) Close(ctx context.Context) error {
	c.front.close()
	return c.shards.Close(ctx)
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
func (c *Embedded) Connect(edge relay.Edge) relay.Link {
	return inProcess{c.front.sockets.Connect(edge), c}
}

type inProcess struct {
	*socket.Sessions
	core *Embedded
}

func (l inProcess) ServeREST(w http.ResponseWriter, r *http.Request, caller protocol.Identity) {
	l.core.front.api.ServeREST(w, r, caller)
}

func (l inProcess) Ready() error {
	if err := l.core.shards.Store.Writable(); err != nil {
		return shard.Refusal(err)
	}
	return nil
}

// alone is the chat.Backend and workspace.Regions of a core with no others: every
// shard is here, and the store is the only region.
type alone struct {
	*shard.Set
	store.Store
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

func (a *alone) RegistryIn(string) store.Registry { return a.Store }
func (a *alone) Serving(region string) bool       { return region == embeddedRegion }
func (a *alone) Announce(string, []byte)          {}
