package core

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/dunlin-im/dunlin/core/audit"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/ratelimit"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/rest"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/socket"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
)

// leaves are what differs between the two deployments.
type leaves struct {
	// shards has the region's store, the directory, the gauge of load and the clock.
	shards     *shard.Set
	backend    chat.Backend
	peers      peers.Routed
	workspaces *workspace.Workspaces
	status     func(context.Context) *protocol.Status
	epoch      func(context.Context) (string, error)
	// name is the same after a restart, and no other core's.
	name string
}

func (l leaves) newChat(config Config, spawn func(func(context.Context))) *chat.Service {
	return &chat.Service{Backend: l.backend, Load: l.shards.Load, Go: spawn, Now: l.shards.Now, Policy: l.workspaces.Policy, Logger: config.Logger}
}

// front is the part of a core that edges talk to, with the features behind it. It is
// the same in both deployments.
type front struct {
	leaves
	chat      *chat.Service
	sockets   *socket.Server
	api       *rest.API
	region    *region.Region
	compactor *region.Compactor

	running context.Context // ends the tasks
	cancel  context.CancelFunc
	tasks   sync.WaitGroup
	// queued start once every feature is wired.
	queued []func(context.Context)
	// closers run last first, once no task or shard is left.
	closers []func() error
}

// newFront wires the features, before any shard is served.
func newFront(ctx context.Context, config Config, leaves leaves) (*front, error) {
	f := &front{leaves: leaves}
	f.running, f.cancel = context.WithCancel(context.Background())
	spawn := func(task func(context.Context)) { f.tasks.Go(func() { task(f.running) }) }
	limiter := ratelimit.New(ratelimit.Config{PerUser: config.RateLimit, PerWorkspace: config.WorkspaceRateLimit, Load: f.shards.Load})
	f.chat = f.newChat(config, spawn)
	f.api = rest.New(rest.Config{Chat: f.chat, Workspaces: f.workspaces, Limiter: limiter, Status: f.status, Logger: config.Logger, Telemetry: config.Telemetry})
	f.sockets = &socket.Server{Chat: f.chat, Workspaces: f.workspaces, Directory: f.shards.Directory, Limiter: limiter, Epoch: f.epoch, Go: spawn}
	f.api.Audit = audit.New(audit.Config{Peers: f.peers, Workspaces: f.workspaces, Now: f.shards.Now, Go: spawn, Logger: config.Logger})
	f.sockets.Audit = f.api.Audit
	f.measure(config.Telemetry)
	f.run(f.shards.ForgetOldKeys)
	f.follow(f.chat.Sweep)
	// Screens run in this order, so the hook sees a message with its files.
	for _, wire := range []func(context.Context, Config) error{f.wireRegion, f.wirePeople, f.wireFiles, f.wireWebhooks, f.wirePush, f.wireSearch, f.wireErasure, f.wireImports, f.wireBackup} {
		if err := wire(ctx, config); err != nil {
			f.stop()
			return nil, errors.Join(err, f.release())
		}
	}
	if config.dormant {
		f.queued, f.shards.Followers = []func(context.Context){f.compactor.Run}, nil
	}
	for _, task := range f.queued {
		spawn(task)
	}
	return f, nil
}

func (f *front) measure(n *telemetry.Node) {
	f.shards.Measure()
	f.shards.Load.Measure(n)
	f.sockets.Measure(n)
	n.Gauge("directory_sessions", "The sessions, on all edges, that this core can deliver to.", func() float64 { return float64(f.shards.Directory.Sessions()) })
}

// run has a feature's task run for as long as the core does.
func (f *front) run(task func(context.Context)) { f.queued = append(f.queued, task) }

// follow has a feature's task run for each shard, for as long as that is served here.
func (f *front) follow(task func(context.Context, *shard.Feed)) {
	f.shards.Followers = append(f.shards.Followers, task)
}

// stop waits for the tasks and the frames in progress. No new frame may arrive.
func (f *front) stop() {
	f.cancel()
	f.tasks.Wait()
}

// release closes what the features opened.
func (f *front) release() (err error) {
	for _, closer := range slices.Backward(f.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
