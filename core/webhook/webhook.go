// Package webhook calls a workspace's own backend: with each event once it is stored, and
// before each send and edit.
//
// Invariant: what waits is only a range of seqs. An event is read just before each
// attempt, and the next in its channel is not tried until it has been taken.
package webhook

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/netguard"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
)

// Config is what a [Service] needs.
type Config struct {
	Rule       netguard.Rule
	Chat       *chat.Service
	Workspaces *workspace.Workspaces
	Peers      peers.Peers
	Logger     *slog.Logger
	// Telemetry may be nil.
	Telemetry *telemetry.Node
}

// Service keeps workspaces' webhooks, and serves them from the shards that this core owns.
type Service struct {
	Config
	client *http.Client
	replay func(context.Context, shard.Stretch, int) (*channel.View, []protocol.Event, error)
	// load has a workspace's record reviewed, if it has not been.
	load        func(ctx context.Context, workspace string) error
	dispatchers sync.Map // keys only, each a *dispatcher
	// asking counts each workspace's calls to its before-send hook, in an *atomic.Int64.
	asking sync.Map
	// complaints keeps a failing hook from filling the log.
	complaints       rate.Sometimes
	deliveries, asks telemetry.Outcomes

	mu sync.Mutex // guards the fields below
	// endpoints are those of the workspaces that this region serves, by workspace.
	endpoints map[string][]*endpoint
	// changed is closed, and replaced, when an endpoint is added or ends.
	changed chan struct{}
}

// New returns a service. [Service.Follow] must run for each shard.
func New(config Config) *Service {
	s := &Service{Config: config, client: config.Rule.Client(), replay: config.Chat.Replay, endpoints: make(map[string][]*endpoint), changed: make(chan struct{})}
	s.load = func(ctx context.Context, id string) error {
		ctx, cancel := context.WithTimeout(ctx, saveTimeout)
		defer cancel()
		_, err := s.Workspaces.Get(ctx, id)
		return err
	}
	s.complaints.Interval = time.Second
	s.measure()
	s.Workspaces.Watchers = append(s.Workspaces.Watchers, s.review)
	s.Peers.Handle(stateCall, s.onState)
	return s
}

// Close lets go of idle connections.
func (s *Service) Close() error {
	s.client.CloseIdleConnections()
	return nil
}

func (s *Service) now() protocol.TS { return protocol.TSOf(s.Chat.Now()) }

// review brings a workspace's endpoints into line with its record.
func (s *Service) review(w *workspace.Workspace) {
	s.mu.Lock()
	defer s.mu.Unlock()
	record, gone := w.Record(), s.endpoints[w.ID()]
	var kept []*endpoint
	for _, hook := range record.Webhooks {
		if !slices.Contains(record.Placement.Regions, s.Peers.LocalRegion()) {
			break
		}
		i := slices.IndexFunc(gone, func(e *endpoint) bool { return e.run == runOf(hook) })
		if i < 0 {
			kept = append(kept, newEndpoint(w, hook))
			continue
		}
		if known, _ := gone[i].current(); !reflect.DeepEqual(known, hook) {
			gone[i].change(hook)
		}
		kept = append(kept, gone[i])
		gone = slices.Delete(slices.Clone(gone), i, i+1)
	}
	for _, e := range gone {
		e.end()
	}
	if !slices.Equal(kept, s.endpoints[w.ID()]) {
		close(s.changed)
		s.changed = make(chan struct{})
	}
	if s.endpoints[w.ID()] = kept; kept == nil {
		delete(s.endpoints, w.ID())
	}
}

func (s *Service) endpointsOf(workspace string) []*endpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.endpoints[workspace]
}

func (s *Service) allEndpoints() (_ []*endpoint, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(s.endpoints))...), s.changed
}
