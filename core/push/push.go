// Package push tells people who are away of the messages that concern them.
//
// Invariant: what waits is only a message's place. Its text, the recipient's right to it
// and the device's owner are all read just before each attempt.
package push

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/presence"
	"github.com/dunlin-im/dunlin/core/push/apns"
	"github.com/dunlin-im/dunlin/core/push/fcm"
	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/core/push/webpush"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/netguard"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
)

// Providers is what the operator sets up. Web Push needs none of it.
type Providers struct {
	// APNs and FCM are off if nil.
	APNs *apns.Config
	FCM  *fcm.Config
	// WebPushContact and WebPushRule are those of [webpush.Config].
	WebPushContact string
	WebPushRule    netguard.Rule
}

// Config is what a [Service] needs.
type Config struct {
	Providers
	Chat       *chat.Service
	Workspaces *workspace.Workspaces
	People     *people.Service
	Presence   *presence.Tracker
	Peers      peers.Peers
	Logger     *slog.Logger
	// Telemetry may be nil.
	Telemetry *telemetry.Node
}

// Service keeps users' devices, and pushes to them from the shards that this core owns.
type Service struct {
	Config
	providers map[protocol.PushProvider]provider.Provider
	keys      atomic.Pointer[webpush.Keys]
	routes    *lru.Cache[people.ID, *routeEntry]
	queue     *queue
	badges    *badges
	metrics   metrics
	// inUse is closed once some workspace has a device, and since is when it got its first.
	inUse     chan struct{}
	noteInUse sync.Once
	since     protocol.TS
	// reading has a place for each attempt that may be reading from chat.
	reading chan struct{}
	// complaints keeps an outage from filling the log.
	complaints *rate.Limiter
}

// New returns a service, having checked the credentials. [Service.Follow] must run for
// each shard.
func New(config Config) (_ *Service, err error) {
	s := &Service{Config: config, inUse: make(chan struct{}), reading: make(chan struct{}, parallelReads), complaints: rate.NewLimiter(rate.Every(time.Second), 10)}
	s.providers = map[protocol.PushProvider]provider.Provider{
		protocol.ProviderWebPush: webpush.New(webpush.Config{Keys: s.vapidKeys, Contact: config.WebPushContact, Rule: config.WebPushRule}),
	}
	if config.APNs != nil {
		if s.providers[protocol.ProviderAPNs], err = apns.New(*config.APNs); err != nil {
			return nil, err
		}
	}
	if config.FCM != nil {
		if s.providers[protocol.ProviderFCM], err = fcm.New(*config.FCM); err != nil {
			return nil, err
		}
	}
	s.routes, _ = lru.New[people.ID, *routeEntry](cachedUsers) // it fails only for a size below one
	s.badges = newBadges(s.readBadge)
	s.queue = newQueue(s.attempt, config.Chat.Now)
	s.measure()
	s.Peers.Handle(registeredCall, s.onRegistered)
	s.Workspaces.Watchers = append(s.Workspaces.Watchers, s.onWorkspace)
	return s, nil
}

// Close stops the attempts, once no shard is followed.
func (s *Service) Close() error {
	s.queue.close()
	for _, carrier := range s.providers {
		carrier.Close()
	}
	return nil
}

func (s *Service) now() protocol.TS { return protocol.TSOf(s.Chat.Now()) }

func (s *Service) complain(message string, args ...any) {
	if s.complaints.Allow() {
		s.Logger.Warn(message, args...)
	}
}

func (s *Service) providerNames() []protocol.PushProvider {
	return slices.Sorted(maps.Keys(s.providers))
}

// Info returns what an app needs in order to register.
func (s *Service) Info(ctx context.Context) (*protocol.PushInfo, error) {
	keys, err := s.vapidKeys(ctx)
	return &protocol.PushInfo{Providers: s.providerNames(), VAPIDPublicKey: keys.Public}, err
}

func vapidName() store.RecordName { return store.RecordName{Group: "vapid"} }

// vapidKeys returns the deployment's key pair, which the first core to need it makes.
func (s *Service) vapidKeys(ctx context.Context) (webpush.Keys, error) {
	if known := s.keys.Load(); known != nil {
		return *known, nil
	}
	keys, err := people.Update(ctx, s.shared(), vapidName(), func(keys *webpush.Keys) (err error) {
		if keys.Private == "" {
			*keys, err = webpush.NewKeys()
		}
		return err
	})
	if err != nil {
		return webpush.Keys{}, fmt.Errorf("read the VAPID keys: %w", err)
	}
	s.keys.Store(&keys)
	return keys, nil
}
