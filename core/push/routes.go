package push

import (
	"context"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	registeredCall = "push.registered"
	// cachedUsers bounds the users whose devices are known without a read.
	cachedUsers = 1 << 18
	// cacheLifetime is the longest that a core goes on without a registration that it missed.
	cacheLifetime = 5 * time.Minute
)

// route is the way to one of a user's devices. It only finds a lane: each attempt reads
// the registration itself, so a route that is out of date leaks nothing.
type route struct {
	Device string `json:"device"`
	// Service is the provider, or for Web Push the endpoint's host.
	Service string `json:"service"`
}

func (d device) route() route {
	if d.Subscription == nil {
		return route{d.Name, string(d.Provider)}
	}
	endpoint, _ := url.Parse(d.Subscription.Endpoint) // checked at registration
	return route{d.Name, "//" + endpoint.Host}
}

// routeEntry is listed before it is read, and removed by a registration, so that a read
// which a registration overtakes is not kept.
type routeEntry struct {
	expires time.Time
	routes  atomic.Pointer[[]route]
}

// withDevices returns those of some users who have a device. It reads only for those whom
// this core has not been asked about lately.
func (s *Service) withDevices(ctx context.Context, workspace string, users []string) (found []recipient, _ error) {
	var unknown []people.ID
	now := time.Now()
	for _, user := range users {
		id := people.ID{Workspace: workspace, User: user}
		var routes *[]route
		if entry, cached := s.routes.Get(id); cached && now.Before(entry.expires) {
			routes = entry.routes.Load()
		}
		if routes == nil {
			unknown = append(unknown, id)
		} else if len(*routes) > 0 {
			found = append(found, recipient{id, *routes})
		}
	}
	if unknown == nil {
		return found, nil
	}
	read, err := chat.Each(ctx, unknown, s.readRoutes)
	return append(found, slices.DeleteFunc(read, func(r recipient) bool { return len(r.routes) == 0 })...), err
}

func (s *Service) readRoutes(ctx context.Context, user people.ID) (recipient, error) {
	entry := &routeEntry{expires: time.Now().Add(cacheLifetime)}
	s.routes.Add(user, entry)
	devices, err := s.devicesOf(ctx, user)
	if err != nil {
		return recipient{}, err
	}
	var routes []route
	for _, d := range devices {
		routes = append(routes, d.route())
	}
	entry.routes.Store(&routes)
	return recipient{user, routes}, nil
}

// announce has every core read a user's devices again.
func (s *Service) announce(ctx context.Context, user people.ID) error {
	body, err := protocol.Marshal(user)
	if err != nil {
		return err
	}
	// A core that is missed finds out by itself, which is no reason to fail the registration.
	s.Peers.Everywhere(ctx, registeredCall, body)
	return nil
}

func (s *Service) onRegistered(_ context.Context, body []byte) ([]byte, error) {
	var user people.ID
	err := protocol.Unmarshal(body, &user)
	s.routes.Remove(user)
	return nil, err
}
