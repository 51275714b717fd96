package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/push/pushtest"
	"github.com/dunlin-im/dunlin/core/search"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

func init() {
	features = append(features,
		searchFeature("SearchFollowsRetention", testSearchUnderRetention),
		withColdOutage(searchFeature("FollowersCarryOnWithoutColdFiles", testFollowersWithoutColdFiles)),
	)
}

// laggingQueue is a queue whose consumer a test can hold back.
type laggingQueue struct {
	writer search.Writer
	engine *faultyEngine
}

type heldChanges struct {
	mu      sync.Mutex
	texts   []string
	deliver []func(context.Context) error
}

func (q laggingQueue) Publish(ctx context.Context, changes []search.Change) error {
	held := q.engine.held.Load()
	if held == nil {
		return q.writer.Publish(ctx, changes)
	}
	held.mu.Lock()
	defer held.mu.Unlock()
	for _, change := range changes {
		held.texts = append(held.texts, change.Event.Text)
	}
	changes = slices.Clone(changes)
	held.deliver = append(held.deliver, func(ctx context.Context) error { return q.writer.Publish(ctx, changes) })
	return nil
}

func (h *heldChanges) has(text string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Contains(h.texts, text)
}

// sweepUnderSearch destroys all that has expired, and checks that nothing is left waiting.
func (s searchServer) sweepUnderSearch(channelIDs ...string) {
	s.t.Helper()
	for _, id := range channelIDs {
		ctx, in := bounded(s.t), store.ChannelID{Workspace: protocol.DefaultWorkspace, ID: id}
		service := s.regionIn(must(s.regionIn(s.regions[0]).Peers.RegionOf(ctx, in))(s.t)).Chat
		must(service.SystemView(ctx, in))(s.t)
		s.stepClock(2 * time.Second)
		check(s.t, service.SweepNow(ctx, []store.ChannelID{in}))
		if view := must(service.SystemView(ctx, in))(s.t); view.Marks.GetDoomed() != nil || view.Marks.Passed(0, 2) != 2 {
			s.t.Fatalf("destruction in %s has stopped at %v", id, view.Marks)
		}
	}
}

func testSearchUnderRetention(t *testing.T, s searchServer) {
	ctx, ann := bounded(t), s.member("ann")
	retain := func(scope, after string) {
		s.admin().want(ok, "PATCH /v1/admin/retention", fmt.Sprintf(`{%s"delete_after":%q,"confirm":true}`, scope, after))
	}
	for id, kind := range map[string]protocol.Kind{"private": protocol.KindPrivate, "long": protocol.KindPrivate, "public": protocol.KindPublic, "held": protocol.KindGroup} {
		s.create(kind, id, "ann")
		for range 3 {
			ann.say(id, "walnut "+id)
		}
	}
	s.auditor().want(http.StatusCreated, "POST /v1/admin/holds", `{"matter":"m","channels":["held"]}`)
	s.awaitIndexed("walnut", 12)

	// A queue that lags has this until after it has been destroyed.
	held := new(heldChanges)
	s.eachEngine(func(e *faultyEngine) { e.held.Store(held) })
	ann.say("private", "walnut late")
	eventually(t, "the queue has the message", func() bool { return held.has("walnut late") })
	s.eachEngine(func(e *faultyEngine) { e.held.Store(nil) })

	s.stepClock(2 * time.Hour)
	ann.say("private", "walnut new")
	s.awaitIndexed("walnut", 13)
	s.eachEngine(func(e *faultyEngine) { e.stalled.Store(true) })
	retain(`"channel_id":"long",`, "1d")
	retain(`"kind":"public",`, "never")
	retain("", "1h")
	left := append(slices.Repeat([]string{"walnut long", "walnut public"}, 3), "walnut new")
	ann.wantFound("walnut", left...)
	s.admin().wantFound("walnut", left...)

	s.sweepUnderSearch("private", "held")
	s.awaitIndexed("walnut", 13)
	s.eachEngine(func(e *faultyEngine) { e.stalled.Store(false) })
	s.awaitIndexed("walnut", len(left))

	held.mu.Lock()
	defer held.mu.Unlock()
	for _, deliver := range held.deliver {
		check(t, deliver(ctx))
	}
	ann.say("private", "marker")
	s.awaitIndexed("marker", 1)
	s.awaitIndexed("walnut", len(left))

	retain("", "never")
	must(s.admin().Reindex(ctx))(t)
	if indexed := s.awaitRebuild(); indexed != uint64(len(left)+1) {
		t.Errorf("a rebuild indexed %d messages", indexed)
	}
	ann.wantFound("walnut", left...)
}

// coldOutage is an archive that a test can take away, and the mock of a push service.
type coldOutage struct {
	store.Archive
	on   *atomic.Bool
	apns *pushtest.APNs
}

func (c coldOutage) failure(file *store.ColdFile) error {
	if c.on.Load() {
		return protocol.Errorf(protocol.CodeColdUnavailable, "the object %s cannot be read", file.Key)
	}
	return nil
}

func (c coldOutage) ColdEvents(ctx context.Context, id store.ChannelID, file *store.ColdFile, r store.Range) ([]*store.Event, error) {
	if err := c.failure(file); err != nil {
		return nil, err
	}
	return c.Archive.ColdEvents(ctx, id, file, r)
}

func (c coldOutage) ColdEventsAt(ctx context.Context, id store.ChannelID, file *store.ColdFile, seqs []uint64) ([]*store.Event, error) {
	if err := c.failure(file); err != nil {
		return nil, err
	}
	return c.Archive.ColdEventsAt(ctx, id, file, seqs)
}

func withColdOutage(f feature) feature {
	prepare := f.prepare
	f.prepare = func(s *server) func(string, *core.Config) {
		configure, on, apns := prepare(s), new(atomic.Bool), pushtest.NewAPNs(s.t)
		return func(region string, config *core.Config) {
			configure(region, config)
			config.Archive = coldOutage{parquetv1.NewArchive(config.Files.Objects, 0, s.logger), on, apns}
			config.Webhooks.Rule, config.Push = mocksOnly, core.PushConfig{APNs: &apns.Config}
		}
	}
	return f
}

func testFollowersWithoutColdFiles(t *testing.T, s searchServer) {
	ctx, ann, outage := bounded(t), s.member("ann"), s.roleIn(s.regions[0]).core.Archive.(coldOutage)
	s.create(protocol.KindGroup, "old", "ann", "bob")
	cold := ann.say("old", "acorn")
	ann.say("old", "acorn too")
	s.awaitIndexed("acorn", 2)
	s.stepClock(pastColdAfter)
	s.tierNow()
	phone, hook := s.member("bob").register("phone", outage.apns.NewDevice()), s.addWebhook(protocol.WebhookSettings{EventTypes: []protocol.FrameType{protocol.TypeMessage}})
	s.stepClock(protocol.OnlineFor + time.Second)

	// The edit is made while its message can be read, and indexed while it cannot.
	s.eachEngine(func(e *faultyEngine) { e.stalled.Store(true) })
	ann.want(ok, "PATCH"+pathOf(cold), `{"text":"hazel"}`)
	outage.on.Store(true)
	s.eachEngine(func(e *faultyEngine) { e.stalled.Store(false) })
	sent := ann.say("old", "pecan")
	s.awaitIndexed("pecan", 1)
	phone.expect("pecan")
	hook.expect(sent, "message pecan")

	s.create(protocol.KindPrivate, "new", "ann")
	ann.say("new", "pecan")
	must(s.admin().Reindex(ctx))(t)
	s.awaitIndexed("acorn", 0) // the new index is in use
	s.awaitIndexed("pecan", 2)
	eventually(t, "search and reindex say that something is missing", func() bool {
		failing := slices.ContainsFunc(must(s.admin().ReindexStatus(ctx))(t).Regions, func(r protocol.RegionIndex) bool { return r.Error != "" })
		return failing && ann.search(protocol.SearchRequest{Query: "pecan"}).Incomplete
	})

	outage.on.Store(false)
	s.awaitRebuild()
	s.awaitIndexed("hazel", 1)
	s.awaitIndexed("acorn", 1)
	eventually(t, "the index is whole", func() bool { return !ann.search(protocol.SearchRequest{Query: "pecan"}).Incomplete })
}
