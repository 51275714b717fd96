package people

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dunlin-im/dunlin/core/peers"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	changedCall = "people.changed"
	// spreadTimeout bounds the telling of a stored change, which outlasts its request.
	spreadTimeout = 10 * time.Second
	// reviewInterval is the longest that a core goes on without a change that it missed.
	reviewInterval = 30 * time.Second
	// reviewPause keeps a flurry of changes in the cluster from causing one of reads.
	reviewPause = time.Second
)

// A stamp is a record whose value is new after each change of its kind, so that one
// read tells a core that it has missed nothing.
const (
	restrictionsStamp = "restrictions"
	// privacyStamp counts announcements, each of which carries its number.
	privacyStamp = "privacy-count"
	// copiedStamp is kept away from home. It says that the region has every restriction
	// that home had at that restrictionsStamp.
	copiedStamp = "copied"
)

func stampName(workspace, stamp string) store.RecordName {
	return store.RecordName{Workspace: workspace, Group: "people-stamps", Name: stamp}
}

// tenant is one core's view of whether it is up to date with a workspace.
type tenant struct {
	// generation rises when cached users may be out of date. It starts at one.
	generation atomic.Uint64
	// missedHome says that some user was cached without home's answer.
	missedHome atomic.Bool
	// arrived says that the end of the workspace's move has been seen.
	arrived atomic.Bool

	privacy heard

	mu           sync.Mutex // held for a review; guards the stamp that it last saw
	restrictions string
}

func (s *Service) tenant(workspace string) *tenant {
	known, ok := s.tenants.Load(workspace)
	if !ok {
		fresh := new(tenant)
		fresh.generation.Store(1)
		known, _ = s.tenants.LoadOrStore(workspace, fresh)
	}
	return known.(*tenant)
}

// changed is a stored record of one user, on its way to every core.
type changed struct {
	ID
	Restriction *restriction
	Privacy     *privacy
	// Number is what privacyStamp became for this announcement, or zero.
	Number uint64
}

func (s *Service) announceRestriction(ctx context.Context, id ID, r restriction) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), spreadTimeout)
	defer cancel()
	told := s.announce(ctx, changed{ID: id, Restriction: &r})
	return cmp.Or(s.Chat.Backend.Put(ctx, stampName(id.Workspace, restrictionsStamp), []byte(rand.Text())), told)
}

func (s *Service) announcePrivacy(ctx context.Context, id ID, record privacy) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), spreadTimeout)
	defer cancel()
	count, err := change(ctx, s, stampName(id.Workspace, privacyStamp), func(c *privacyCount) error {
		*c = privacyCount{Number: c.Number + 1, Nonce: rand.Text()}
		return nil
	})
	if err != nil {
		count.Number = 0
	}
	return cmp.Or(err, s.announce(ctx, changed{ID: id, Privacy: &record, Number: count.Number}))
}

// announce returns once every core that can be reached has a change.
func (s *Service) announce(ctx context.Context, news changed) error {
	body, err := protocol.Marshal(news)
	if err != nil {
		return err
	}
	return Confirmed(s.Peers.Everywhere(ctx, changedCall, body))
}

// Confirmed returns an error unless every core has done what it was asked.
func Confirmed(answers []peers.Answer) error {
	for _, answer := range answers {
		if answer.Err != nil {
			return protocol.Errorf(protocol.CodeUnavailable, "a core in region %s did not confirm the change; repeat it", answer.Region)
		}
	}
	return nil
}

func (s *Service) onChanged(_ context.Context, body []byte) ([]byte, error) {
	var news changed
	if err := protocol.Unmarshal(body, &news); err != nil {
		return nil, err
	}
	if news.Restriction != nil {
		s.enforce(news.ID, *news.Restriction)
	}
	if news.Privacy != nil {
		s.entry(news.ID).keepPrivacy(*news.Privacy)
		s.tenant(news.Workspace).privacy.add(news.Number)
		s.OnPrivacy(news.ID)
	}
	return nil, nil
}

// enforce caches before it dismisses, and a session is listed before it is checked
// against the cache, so one that opens meanwhile meets one or the other.
func (s *Service) enforce(id ID, r restriction) {
	p := s.entry(id)
	p.keepRestriction(r)
	s.Sessions.Dismiss(id, p.Refusal)
}

// awayRegions returns a workspace's regions other than home, this core's first.
func (s *Service) awayRegions(tenant *workspace.Workspace) []string {
	placement := tenant.Record().Placement
	away := slices.DeleteFunc(slices.Clone(placement.Regions), func(region string) bool { return region == placement.Home })
	if i := slices.Index(away, s.Peers.LocalRegion()); i > 0 {
		away[0], away[i] = away[i], away[0]
	}
	return away
}

func (s *Service) copyTo(ctx context.Context, region string, id ID, r restriction) error {
	ctx, cancel := context.WithTimeout(ctx, regionTimeout)
	defer cancel()
	_, err := Update(ctx, s.Peers.RegistryIn(region), restrictionName(id), func(copied *restriction) error {
		if r.Revision > copied.Revision {
			*copied = r
		}
		return nil
	})
	return err
}

// KeepFresh reviews the workspaces in use now and then, and whenever cores come or go.
func (s *Service) KeepFresh(ctx context.Context) {
	for ctx.Err() == nil {
		moved, arrived, next := s.Peers.Changed(), s.arrivals.Next(), reviewInterval
		for id := range s.tenants.Range {
			if err := s.Review(ctx, id.(string)); err != nil && ctx.Err() == nil {
				s.Logger.Debug("cannot review a workspace's users", "workspace", id, "error", err)
				next = reviewPause
			}
		}
		select {
		case <-moved:
		case <-arrived:
		case <-time.After(next):
		case <-ctx.Done():
		}
		select {
		case <-time.After(reviewPause):
		case <-ctx.Done():
		}
	}
}

// Review catches this core up with a workspace's home, and brings the copy of its
// restrictions up to date in each of its other regions that is serving.
func (s *Service) Review(ctx context.Context, id string) error {
	tenant, err := s.Workspaces.Get(ctx, id)
	if err != nil {
		return err
	}
	region := tenant.Record().Placement.Home
	if region != s.Peers.LocalRegion() && !s.Workspaces.Regions.Serving(region) {
		return nil
	}
	t, home := s.tenant(id), s.Peers.RegistryIn(region)
	t.mu.Lock()
	defer t.mu.Unlock()
	restricted, restrictedErr := home.Get(ctx, stampName(id, restrictionsStamp))
	count, countErr := Read[privacyCount](ctx, home, stampName(id, privacyStamp))
	if err := cmp.Or(restrictedErr, countErr); err != nil {
		return fmt.Errorf("read the stamps: %w", err)
	}
	if missed := t.privacy.skipTo(count.Number); t.missedHome.Swap(false) || missed {
		t.generation.Add(1)
	}
	if t.restrictions != string(restricted) {
		for record, err := range list[restriction](ctx, home, restrictionName(ID{Workspace: id})) {
			if err != nil {
				return fmt.Errorf("list the restrictions: %w", err)
			}
			s.enforce(ID{id, record.name}, record.value)
		}
		t.restrictions = string(restricted)
	}
	for _, away := range s.awayRegions(tenant) {
		if s.Workspaces.Regions.Serving(away) {
			err = cmp.Or(err, s.completeCopy(ctx, home, away, id, "at "+t.restrictions))
		}
	}
	return err
}

func (s *Service) completeCopy(ctx context.Context, home store.Registry, region, workspace, stamp string) error {
	away, group := s.Peers.RegistryIn(region), restrictionName(ID{Workspace: workspace})
	if copied, err := away.Get(ctx, stampName(workspace, copiedStamp)); err != nil || string(copied) == stamp {
		return err
	}
	revisions := make(map[string]uint64)
	for record, err := range list[restriction](ctx, away, group) {
		if err != nil {
			return err
		}
		revisions[record.name] = record.value.Revision
	}
	for record, err := range list[restriction](ctx, home, group) {
		if err == nil && record.value.Revision > revisions[record.name] {
			err = s.copyTo(ctx, region, ID{workspace, record.name}, record.value)
		}
		if err != nil {
			return err
		}
	}
	return away.Put(ctx, stampName(workspace, copiedStamp), []byte(stamp))
}
