// Package people keeps what a workspace knows of its users: profiles, privacy and
// blocks, known devices, reports, and who is disabled or has had their tokens revoked.
//
// Invariant: a record changes only in the registry of its workspace's home. A change
// that bears on requests is on every core that can be reached before it is
// acknowledged, and the others find it by themselves.
package people

import (
	"log/slog"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/internal/wake"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// cachedPeople bounds the users whose standing is known without a read.
	cachedPeople = 1 << 18
)

// Config is what a [Service] needs.
type Config struct {
	// Chat has the clock, and the registry of each workspace's home.
	Chat       *chat.Service
	Workspaces *workspace.Workspaces
	Peers      peers.Peers
	Sessions   Sessions
	// OnPrivacy is told, and must not block, when a user's privacy or blocks change.
	OnPrivacy func(ID)
	Logger    *slog.Logger
}

// Sessions is the live connections that a core knows of, on every edge.
type Sessions interface {
	// Dismiss ends those of a user for which refusal gives an error.
	Dismiss(user ID, refusal func(protocol.Bearer) error)
	// DevicesOf returns their devices.
	DevicesOf(user ID) []string
}

// ID names a user in the whole deployment.
type ID struct{ Workspace, User string }

// IDOf returns the user for whom a token speaks.
func IDOf(who protocol.Identity) ID { return ID{who.Workspace, who.User} }

// Service carries out requests about users.
type Service struct {
	Config
	cache   *lru.Cache[ID, *Person]
	tenants sync.Map // of *tenant, by workspace id
	// arrivals is notified as a move into the cluster begins and ends.
	arrivals wake.Signal
}

// New returns a service. [Service.KeepFresh] must run beside it.
func New(config Config) *Service {
	s := &Service{Config: config}
	// It fails only for a size below one.
	s.cache, _ = lru.NewWithEvict(cachedPeople, func(_ ID, p *Person) { p.evicted.Store(true) })
	s.Peers.Handle(changedCall, s.onChanged)
	s.Workspaces.Watchers = append(s.Workspaces.Watchers, s.onWorkspace)
	return s
}

func (s *Service) now() protocol.TS { return protocol.TSOf(s.Chat.Now()) }

// own returns a user whose records the caller may change.
func own(c channel.Caller, user, what string) (ID, error) {
	if err := protocol.CheckID("the user's id", user); err != nil {
		return ID{}, err
	}
	if !speaksFor(c, user) {
		return ID{}, protocol.Errorf(protocol.CodeForbidden, "another user's %s needs the server or admin role", what)
	}
	return ID{c.Workspace, user}, nil
}

func speaksFor(c channel.Caller, user string) bool { return c.User == user || c.Role.ManagesChannels() }
