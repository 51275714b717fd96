// Package core wires a store to the packages below it, and offers the whole to
// edges through protocol/relay. It holds no rule of its own.
package core

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/directory"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/ratelimit"
	"github.com/dunlin-im/dunlin/core/rest"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/socket"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol/relay"
)

// Config configures [Open].
type Config struct {
	Store store.Store
	// Shards counts only for a store that is new. Zero is DefaultShards.
	Shards int
	// RateLimit is commands a second for each user. Zero is no limit.
	RateLimit float64
	// Now is the wall clock; nil is the real one.
	Now    func() time.Time
	Logger *slog.Logger
}

// Core is a running core.
type Core struct {
	store   store.Store
	shards  *shard.Set
	sockets *socket.Server
	api     *rest.API

	cancel context.CancelFunc // ends the tasks
	tasks  sync.WaitGroup
}

var _ relay.Connector = (*Core)(nil)

// Open recovers what the store holds, and returns once it can serve.
func Open(ctx context.Context, config Config) (*Core, error) {
	if config.Now == nil {
		config.Now = time.Now
	}
	deployment, err := loadDeployment(ctx, config.Store, cmp.Or(config.Shards, DefaultShards))
	if err != nil {
		return nil, fmt.Errorf("read the deployment record: %w", err)
	}
	sessions := new(directory.Directory)
	shards, err := shard.Open(ctx, shard.Config{Store: config.Store, Directory: sessions, Now: config.Now, Logger: config.Logger}, int(deployment.Shards))
	if err != nil {
		return nil, err
	}
	var (
		service    = &chat.Service{Shards: shards, Store: config.Store, History: history.Reader{Store: config.Store}, Now: config.Now, Logger: config.Logger}
		workspaces = &workspace.Workspaces{Registry: config.Store}
		limiter    = ratelimit.New(config.RateLimit)
	)
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	c := &Core{store: config.Store, shards: shards, cancel: cancel}
	c.api = rest.New(rest.Config{Chat: service, Workspaces: workspaces, Limiter: limiter, Logger: config.Logger})
	c.sockets = &socket.Server{
		Chat: service, Workspaces: workspaces, Directory: sessions, Limiter: limiter, Epoch: deployment.Epoch,
		Go: func(task func(context.Context)) { c.tasks.Go(func() { task(running) }) },
	}
	return c, nil
}

// Close stops the core, after its edges have stopped. If it returns an error, the
// store may still be in use and must be left open.
func (c *Core) Close(ctx context.Context) error {
	c.cancel()
	c.tasks.Wait()
	return c.shards.Close(ctx)
}

// Connect implements [relay.Connector].
func (c *Core) Connect(edge relay.Edge) relay.Link {
	return link{c.sockets.Connect(edge), c.api, c.store}
}

type link struct {
	*socket.Sessions
	*rest.API
	journal store.Journal
}

func (l link) Ready() error {
	if err := l.journal.Writable(); err != nil {
		return shard.Refusal(err)
	}
	return nil
}
