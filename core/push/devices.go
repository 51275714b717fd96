package push

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// devicesRecord names a user's devices, least recently registered first.
	devicesRecord = "push"
	ownersGroup   = "push-owners/"
	// dismissTimeout bounds what an admin who disables a user waits for.
	dismissTimeout = 2 * time.Second
)

// device is one registration.
type device struct {
	Name string `json:"name"`
	protocol.RegisterDeviceRequest
	RegisteredAt protocol.TS `json:"registered_at"`
	// IssuedAt is the iat of the token that made it. It is revoked with that token.
	IssuedAt int64 `json:"issued_at"`
}

func (d device) bearer(user people.ID) protocol.Bearer {
	return protocol.Bearer{Identity: protocol.Identity{Workspace: user.Workspace, User: user.User}, IssuedAt: d.IssuedAt}
}

// fingerprint is the same for two addresses if they reach the same device.
func fingerprint(address protocol.PushAddress) string {
	token := address.Token
	if address.Subscription != nil {
		token = address.Subscription.Endpoint
	}
	sum := sha256.Sum256([]byte(string(address.Provider) + " " + token))
	return hex.EncodeToString(sum[:])
}

func (d device) at(address protocol.PushAddress) bool {
	return fingerprint(d.PushAddress) == fingerprint(address)
}

func (d device) public() protocol.Device {
	return protocol.Device{Device: d.Name, Provider: d.Provider, HideText: d.HideText, RegisteredAt: d.RegisteredAt}
}

func listOf(devices []device) *protocol.DeviceList {
	list := new(protocol.DeviceList)
	for _, d := range devices {
		list.Devices = append(list.Devices, d.public())
	}
	return list
}

// ownerName names the record of whose an address is. There is one for all workspaces,
// in one of 65,536 groups.
func ownerName(address protocol.PushAddress) store.RecordName {
	name := fingerprint(address)
	return store.RecordName{Group: ownersGroup + name[:4], Name: name}
}

// shared is the registry of what belongs to the whole deployment.
func (s *Service) shared() store.Registry { return s.Peers.RegistryIn(s.Workspaces.Home) }

func (s *Service) devicesOf(ctx context.Context, user people.ID) ([]device, error) {
	return people.Read[[]device](ctx, s.Chat.Backend, user.Record(devicesRecord))
}

// Devices returns a user's registrations.
func (s *Service) Devices(ctx context.Context, who protocol.Identity) (*protocol.DeviceList, error) {
	devices, err := s.devicesOf(ctx, people.IDOf(who))
	return listOf(devices), err
}

// Registered is [Service.Devices] for a node that sends no pushes.
func Registered(ctx context.Context, home store.Registry, user people.ID) ([]protocol.Device, error) {
	devices, err := people.Read[[]device](ctx, home, user.Record(devicesRecord))
	return listOf(devices).Devices, err
}

// Register has pushes sent to one of a user's devices, and no longer to whoever had its
// address before. After an error, repeat it.
func (s *Service) Register(ctx context.Context, who protocol.Bearer, name string, request *protocol.RegisterDeviceRequest) (_ *protocol.Device, err error) {
	if err := protocol.CheckID("device", name); err != nil {
		return nil, err
	}
	carrier, known := s.providers[request.Provider]
	if !known {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "provider %.40q is not among those that this server is set up for, %q", request.Provider, s.providerNames())
	}
	user := people.IDOf(who.Identity)
	added := device{Name: name, RegisterDeviceRequest: *request, RegisteredAt: s.now(), IssuedAt: who.IssuedAt}
	if added.PushAddress, err = carrier.Check(request.PushAddress); err != nil {
		return nil, err
	}
	if err := s.enable(ctx, user.Workspace); err != nil {
		return nil, err
	}
	if err := s.take(ctx, user, added.PushAddress); err != nil {
		return nil, fmt.Errorf("claim a device's address: %w", err)
	}
	if _, err := people.Update(ctx, s.Chat.Backend, user.Record(devicesRecord), func(devices *[]device) error {
		others := slices.DeleteFunc(*devices, func(d device) bool { return d.Name == name || d.at(added.PushAddress) })
		*devices = slices.Concat(others[max(0, len(others)+1-protocol.MaxDevices):], []device{added})
		return nil
	}); err != nil {
		return nil, fmt.Errorf("store a device: %w", err)
	}
	if err := s.yield(ctx, user, added.PushAddress); err != nil {
		return nil, fmt.Errorf("check a device's address: %w", err)
	}
	return new(added.public()), s.announce(ctx, user)
}

// enable turns push on for a workspace, and fixes its home, where its devices are kept.
func (s *Service) enable(ctx context.Context, id string) error {
	tenant, err := s.Workspaces.Get(ctx, id)
	if err != nil || tenant.Record().PushSince != 0 {
		return err
	}
	if _, err := tenant.Use(ctx, ""); err != nil {
		return err
	}
	if err := tenant.Enlist(ctx); err != nil {
		return err
	}
	return tenant.Change(ctx, func(r *workspace.Record) error {
		r.PushSince = cmp.Or(r.PushSince, s.now())
		return nil
	})
}

// take makes an address the user's. The last owner loses it before the swap, so that a
// crash cannot leave it with both, and again after, in case they were still adding it.
func (s *Service) take(ctx context.Context, user people.ID, address protocol.PushAddress) error {
	var last people.ID
	evict := func() error {
		if last.User == "" {
			return nil
		}
		_, err := s.remove(ctx, last, func(d device) bool { return d.at(address) })
		return err
	}
	if _, err := people.Update(ctx, s.shared(), ownerName(address), func(owner *people.ID) error {
		if *owner == user {
			return nil
		}
		last, *owner = *owner, user
		return evict()
	}); err != nil {
		return err
	}
	return evict()
}

// yield gives up an address that somebody else took while the user was adding it.
func (s *Service) yield(ctx context.Context, user people.ID, address protocol.PushAddress) error {
	owner, err := people.Read[people.ID](ctx, s.shared(), ownerName(address))
	if err == nil && owner != user {
		_, err = s.remove(ctx, user, func(d device) bool { return d.at(address) })
	}
	return err
}

// remove ends some of a user's registrations, and returns the rest. An address's owner
// stays on record, which is harmless.
func (s *Service) remove(ctx context.Context, user people.ID, ends func(device) bool) ([]device, error) {
	if devices, err := s.devicesOf(ctx, user); err != nil || !slices.ContainsFunc(devices, ends) {
		return devices, err
	}
	return people.Update(ctx, s.Chat.Backend, user.Record(devicesRecord), func(devices *[]device) error {
		*devices = slices.DeleteFunc(*devices, ends)
		return nil
	})
}

// Unregister ends a registration, if there is one, and returns the user's others.
func (s *Service) Unregister(ctx context.Context, who protocol.Identity, name string) (*protocol.DeviceList, error) {
	if err := protocol.CheckID("device", name); err != nil {
		return nil, err
	}
	devices, err := s.remove(ctx, people.IDOf(who), func(d device) bool { return d.Name == name })
	return listOf(devices), err
}

// Dismiss ends the registrations that were made with tokens which are now refused. Every
// core is told, and those at the workspace's home act. Should they fail, each attempt
// still checks the token.
func (s *Service) Dismiss(ctx context.Context, user people.ID, refusal func(protocol.Bearer) error) {
	ctx, cancel := context.WithTimeout(ctx, dismissTimeout)
	defer cancel()
	tenant, err := s.Workspaces.Get(ctx, user.Workspace)
	if err == nil && tenant.Record().PushSince != 0 && tenant.Record().Placement.Home == s.Peers.LocalRegion() {
		_, err = s.remove(ctx, user, func(d device) bool { return refusal(d.bearer(user)) != nil })
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		s.Logger.Warn("cannot end a user's devices", "workspace", user.Workspace, "user", user.User, "error", err)
	}
}

// dropGone ends the registration of an address that its provider rejects, unless it was
// made after the provider says that the address stopped working.
func (s *Service) dropGone(ctx context.Context, user people.ID, gone device, goneAt time.Time) error {
	if goneAt.IsZero() {
		goneAt = gone.RegisteredAt.Time()
	}
	_, err := s.remove(ctx, user, func(d device) bool { return d.at(gone.PushAddress) && d.RegisteredAt <= protocol.TSOf(goneAt) })
	return err
}
