package push

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/overload"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/workspace"
	"github.com/dunlin-im/dunlin/protocol"
)

const headSeq = 3 * eventsPerRead

// backend has one channel of messages, and nobody with a device.
type backend struct {
	chat.Backend
	kind protocol.Kind
	// The view numbered failAt, from one, fails.
	views, failAt int
	lists         int
}

func (b *backend) Views(context.Context, string, []string, channel.Query) ([]*channel.View, error) {
	if b.views++; b.views == b.failAt {
		return nil, errors.New("the store is down")
	}
	view := &channel.View{ID: store.ChannelID{Workspace: "w", ID: "c"}}
	view.Info, view.Head, view.Member = &store.Info{Kind: string(b.kind)}, &store.Head{Seq: headSeq}, &store.Member{UserId: "bob"}
	for seq := range uint64(headSeq) {
		view.Tail = append(view.Tail, &store.Event{Type: store.EventType_MESSAGE, Seq: seq + 1, UserId: "alice"})
	}
	return []*channel.View{view}, nil
}

func (b *backend) ChannelsOf(context.Context, string, string) (_, _ []string, _ error) {
	b.lists++
	return nil, nil, nil
}

func (*backend) Get(context.Context, store.RecordName) ([]byte, error) { return nil, nil }
func (*backend) HistoryIn(string) store.Tiers                          { return store.Tiers{History: noRows{}} }

type noRows struct{ store.History }

func (noRows) Rows(context.Context, store.Partition, []string) ([]*store.Entry, error) {
	return nil, nil
}

// usesPush is a deployment in which every workspace has had a device.
type usesPush struct {
	workspace.Regions
	store.Registry
}

func (u usesPush) RegistryIn(string) store.Registry { return u }

func (usesPush) Get(context.Context, store.RecordName) ([]byte, error) {
	return protocol.Marshal(workspace.Record{Revision: 1, PushSince: 1})
}

func serviceOn(b *backend) *Service {
	s := &Service{reading: make(chan struct{}, 1), complaints: rate.NewLimiter(0, 0)}
	s.Chat = &chat.Service{Backend: b, Load: new(overload.Gauge), Now: time.Now}
	s.Workspaces = &workspace.Workspaces{Regions: usesPush{}, Logger: slog.New(slog.DiscardHandler)}
	s.badges = newBadges(s.readBadge)
	return s
}

var bobsPhone = destination{people.ID{Workspace: "w", User: "bob"}, route{Device: "phone"}}

func TestPlanningGoesOnFromWhereItFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The first view is the plan's, and each of the others a page's.
		s := serviceOn(&backend{kind: protocol.KindPublic, failAt: 3})
		var starts []uint64
		q := newQueue(func(ctx context.Context, to destination, j *job) provider.Result {
			starts = append(starts, j.After)
			return s.attempt(ctx, to, j)
		}, time.Now)
		q.add(planner("w", "c"), job{ChannelID: "c", Seq: headSeq, TS: s.now()})
		if q.running.Wait(); !slices.Equal(starts, []uint64{0, eventsPerRead}) {
			t.Errorf("the attempts began after %v", starts)
		}
	})
}

func TestSlowPlanningLosesNoRange(t *testing.T) {
	const stretches = 10 * maxJobsPerLane
	var planned uint64
	recovery := time.Minute
	try(t, func(_ destination, j job) provider.Result {
		time.Sleep(time.Second)
		if recovery -= time.Second; recovery > 0 {
			return provider.Result{Outcome: provider.Retry, Wait: storeRetry, Alone: true}
		}
		if j.After != planned {
			t.Errorf("planning began after %d, and had reached %d", j.After, planned)
		}
		planned = j.Seq
		return provider.Result{}
	}, func(t *testing.T, q *trial) {
		for seq := range uint64(stretches) {
			if to, j := planner("w", "c"), (job{After: seq, Seq: seq + 1, TS: protocol.TSOf(time.Now())}); !q.extend(to, j) {
				q.add(to, j)
			}
			time.Sleep(gatherPause)
		}
		if q.running.Wait(); planned != stretches {
			t.Errorf("planning reached %d, want %d", planned, stretches)
		}
	})
}

func TestNoBadgeIsReadForADeviceThatIsGone(t *testing.T) {
	b := &backend{kind: protocol.KindGroup}
	s, j := serviceOn(b), job{ChannelID: "c", Seq: 1}
	if _, message, err := s.owed(t.Context(), bobsPhone.ID, j); message == nil {
		t.Fatalf("the message is not owed: %v", err)
	}
	if _, push, err := s.prepare(t.Context(), bobsPhone, &j); push != nil || err != nil || b.lists > 0 {
		t.Errorf("got %v and %v, after %d readings of the channel list", push, err, b.lists)
	}
}

func TestPushStandsBackWhilePresenceIsShed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &backend{kind: protocol.KindGroup}
		s, start := serviceOn(b), time.Now()
		s.Chat.Load.Add(int(overload.Presence) + 1)
		time.AfterFunc(time.Minute, func() { s.Chat.Load.Add(-int(overload.Presence)) })
		s.attempt(t.Context(), bobsPhone, &job{ChannelID: "c", Seq: 1})
		if waited := time.Since(start); waited < time.Minute || b.views == 0 {
			t.Errorf("it read %d views, after %v", b.views, waited)
		}
	})
}

func TestBadgeIsSharedOnlyWhileItIsRight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var readings atomic.Uint64
		shared := newBadges(func(context.Context, people.ID) (badge, error) { return badge{total: readings.Add(1)}, nil })
		want := func(user people.ID, due protocol.TS, reading uint64) {
			t.Helper()
			if got, _ := shared.get(t.Context(), user, due); got.total != reading {
				t.Errorf("got reading %d, want %d", got.total, reading)
			}
		}
		bob, first := bobsPhone.ID, protocol.TSOf(time.Now())
		var devices sync.WaitGroup
		for range protocol.MaxDevices {
			devices.Go(func() { want(bob, first, 1) })
		}
		devices.Wait()
		time.Sleep(time.Millisecond)
		want(bob, protocol.TSOf(time.Now()), 2) // a later message
		want(bob, first, 2)
		want(people.ID{Workspace: "other", User: "bob"}, first, 3)
		time.Sleep(2 * badgeLife)
		want(bob, first, 4)
	})
}
