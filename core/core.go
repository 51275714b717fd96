// Package core wires a store to the packages below it, alone or as one of a
// cluster, and offers the whole to edges. It holds no rule of its own.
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
	"github.com/dunlin-im/dunlin/core/ratelimit"
	"github.com/dunlin-im/dunlin/core/rest"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/socket"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// Config is what every core needs.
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

// newShards returns the store's shards, none of them served yet.
func (c Config) newShards(ctx context.Context, region, home string, projectDelay time.Duration) (*shard.Set, *store.Deployment, error) {
	deployment, err := fixDeployment(ctx, c.Store, cmp.Or(c.Shards, DefaultShards), region, home)
	if err != nil {
		return nil, nil, fmt.Errorf("check the store's deployment record: %w", err)
	}
	config := shard.Config{Store: c.Store, Directory: new(directory.Directory), Now: c.Now, Logger: c.Logger, ProjectDelay: projectDelay}
	if config.Now == nil {
		config.Now = time.Now
	}
	return shard.NewSet(config, int(deployment.Shards)), deployment, nil
}

// front is the part of a core that edges talk to. It is the same in both deployments.
type front struct {
	sockets *socket.Server
	api     *rest.API

	cancel context.CancelFunc // ends the tasks
	tasks  sync.WaitGroup
}

func newFront(config Config, shards *shard.Set, backend chat.Backend, workspaces *workspace.Workspaces,
	status func(context.Context) *protocol.Status, epoch func(context.Context) (string, error),
) *front {
	service, limiter := &chat.Service{Backend: backend, Now: shards.Now, Logger: config.Logger}, ratelimit.New(config.RateLimit)
	running, cancel := context.WithCancel(context.Background())
	f := &front{cancel: cancel}
	f.api = rest.New(rest.Config{Chat: service, Workspaces: workspaces, Limiter: limiter, Status: status, Logger: config.Logger})
	f.sockets = &socket.Server{
		Chat: service, Workspaces: workspaces, Directory: shards.Directory, Limiter: limiter, Epoch: epoch,
		Go: func(task func(context.Context)) { f.tasks.Go(func() { task(running) }) },
	}
	f.sockets.Go(shards.ForgetOldKeys)
	return f
}

// close waits for the frames in progress. No new one may arrive.
func (f *front) close() {
	f.cancel()
	f.tasks.Wait()
}
