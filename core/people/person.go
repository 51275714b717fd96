package people

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

// regionTimeout is how long a region has to answer when another could instead.
const regionTimeout = 2 * time.Second

// Person is what a request needs to know of its user. Its methods do no I/O.
type Person struct {
	tenant *tenant
	// generation is the tenant's as it was before the last read, or zero before the first.
	generation atomic.Uint64
	evicted    atomic.Bool
	// device stands for the last device that was noted, and the day.
	device atomic.Uint64

	mu          sync.Mutex // guards the fields below, whose revisions only rise
	restriction restriction
	choices     choices
}

// choices is a user's privacy record as it is kept in memory.
type choices struct {
	revision uint64
	// known is false until the record has been read. All is hidden meanwhile.
	known bool
	protocol.Privacy
	// blocked is sorted hashes, so that long ids cost no more than short ones.
	blocked []uint64
}

var hashSeed = maphash.MakeSeed()

// Current reports whether p still hears of every change. If not, get it again.
func (p *Person) Current() bool {
	return p.generation.Load() == p.tenant.generation.Load() && !p.evicted.Load()
}

// Refusal returns why a token of this user is refused, or nil.
func (p *Person) Refusal(bearer protocol.Bearer) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.restriction.refusal(bearer)
}

// Disabled reports whether an admin has disabled the user.
func (p *Person) Disabled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.restriction.Disabled != 0
}

// HidesReads reports whether the user's read cursors are kept from others.
func (p *Person) HidesReads() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.choices.known || p.choices.HideReadReceipts
}

// Blocks reports whether this user blocks another. It fails if the workspace's home
// has not answered since the user was first asked about.
func (p *Person) Blocks(user string) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.choices.known {
		return false, protocol.Errorf(protocol.CodeUnavailable, "the workspace's home region did not answer")
	}
	_, found := slices.BinarySearch(p.choices.blocked, maphash.String(hashSeed, user))
	return found, nil
}

// HidesPresenceFrom reports whether the user's own choices keep a member from seeing
// them. It fails when Blocks does.
func (p *Person) HidesPresenceFrom(user string) (bool, error) {
	blocked, err := p.Blocks(user)
	p.mu.Lock()
	defer p.mu.Unlock()
	return blocked || p.choices.HideLastSeen, err
}

func (p *Person) keepRestriction(r restriction) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.Revision > p.restriction.Revision {
		p.restriction = r
	}
}

func (p *Person) keepPrivacy(record privacy) {
	kept := choices{revision: record.Revision, known: true, Privacy: record.Privacy}
	for _, user := range record.Blocked {
		kept.blocked = append(kept.blocked, maphash.String(hashSeed, user))
	}
	slices.Sort(kept.blocked)
	p.mu.Lock()
	defer p.mu.Unlock()
	if kept.revision >= p.choices.revision {
		p.choices = kept
	}
}

// entry lists a user before they are read, so that no change meanwhile is lost.
func (s *Service) entry(id ID) *Person {
	if known, ok := s.cache.Get(id); ok {
		return known
	}
	fresh := &Person{tenant: s.tenant(id.Workspace)}
	if known, ok, _ := s.cache.PeekOrAdd(id, fresh); ok {
		return known
	}
	return fresh
}

// Cached returns a user if that needs no I/O, and otherwise nil.
func (s *Service) Cached(id ID) *Person {
	if known, ok := s.cache.Get(id); ok && known.Current() {
		return known
	}
	return nil
}

// KnownRefusal returns why a token is refused, as far as this core knows without I/O.
// From then on the core looks out for changes in that workspace.
func (s *Service) KnownRefusal(bearer protocol.Bearer) error {
	if known, ok := s.cache.Peek(IDOf(bearer.Identity)); ok {
		return known.Refusal(bearer)
	}
	s.tenant(bearer.Workspace)
	return nil
}

// Get returns a user, reading their records unless they are cached.
func (s *Service) Get(ctx context.Context, id ID) (*Person, error) {
	p := s.entry(id)
	if p.Current() {
		return p, nil
	}
	generation := p.tenant.generation.Load()
	tenant, err := s.Workspaces.Get(ctx, id.Workspace)
	if err != nil {
		return nil, err
	}
	if err := s.readAtHome(ctx, tenant, id, p); err != nil {
		// What was read before is as good as a copy, since changes are announced.
		if ctx.Err() != nil || (p.generation.Load() == 0 && !s.readCopy(ctx, tenant, id, p)) {
			return nil, fmt.Errorf("read a user's standing: %w", err)
		}
		defer p.tenant.missedHome.Store(true)
	}
	p.generation.Store(generation)
	return p, nil
}

// All is [Service.Get] for many users of a workspace, in order.
func (s *Service) All(ctx context.Context, workspace string, users []string) ([]*Person, error) {
	all := make([]*Person, len(users))
	var missing []int
	for i, user := range users {
		if all[i] = s.Cached(ID{workspace, user}); all[i] == nil {
			missing = append(missing, i)
		}
	}
	_, err := chat.Each(ctx, missing, func(ctx context.Context, i int) (_ struct{}, err error) {
		all[i], err = s.Get(ctx, ID{workspace, users[i]})
		return struct{}{}, err
	})
	return all, err
}

// Admit returns the user of a token, or why the token is refused.
func (s *Service) Admit(ctx context.Context, bearer protocol.Bearer) (*Person, error) {
	p, err := s.Get(ctx, IDOf(bearer.Identity))
	if err != nil {
		return nil, err
	}
	return p, p.Refusal(bearer)
}

// Caller returns the user as they are for one command.
func (p *Person) Caller(who protocol.Identity, tenant *workspace.Workspace) channel.Caller {
	return channel.Caller{Identity: who, Settings: tenant.Settings(), HidesReads: p.HidesReads()}
}

func (s *Service) readAtHome(ctx context.Context, tenant *workspace.Workspace, id ID, p *Person) error {
	placement := tenant.Record().Placement
	if len(placement.Regions) > 1 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, regionTimeout)
		defer cancel()
	}
	home := s.Peers.RegistryIn(placement.Home)
	restricted, err := Read[restriction](ctx, home, restrictionName(id))
	if err != nil {
		return err
	}
	p.keepRestriction(restricted)
	chosen, err := Read[privacy](ctx, home, id.Record(privacyRecord))
	if err == nil {
		p.keepPrivacy(chosen)
	}
	return err
}

// readCopy reports whether some region has a whole copy of the restrictions.
func (s *Service) readCopy(ctx context.Context, tenant *workspace.Workspace, id ID, p *Person) bool {
	for _, region := range s.awayRegions(tenant) {
		registry := s.Peers.RegistryIn(region)
		if whole, _ := registry.Get(ctx, stampName(id.Workspace, copiedStamp)); whole == nil {
			continue
		}
		if restricted, err := Read[restriction](ctx, registry, restrictionName(id)); err == nil {
			p.keepRestriction(restricted)
			return true
		}
	}
	return false
}
