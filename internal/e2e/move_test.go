package e2e

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/erasure"
	"github.com/dunlin-im/dunlin/core/ledger"
	"github.com/dunlin-im/dunlin/core/move"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/region"
	"github.com/dunlin-im/dunlin/core/search/bleveindex"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/pebblestore"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

// moving is an embedded server of 32 shards, and a cluster of 8 whose workspaces start in
// another region than the one moved to.
type moving struct {
	t        *testing.T
	from, to *server
	index    *bleveindex.Engine
}

func newMoving(t *testing.T, realServers bool, cluster func(*server) deployment) *moving {
	m := &moving{t: t}
	m.from = newLoneServer(t, func(s *server) deployment {
		s.configure = func(_ string, config *core.Config) { config.Webhooks.Rule = mocksOnly }
		return embed(s)
	})
	m.to = newLoneServer(t, func(s *server) deployment {
		m.index = bleveindex.New(t.TempDir(), s.logger)
		t.Cleanup(func() { check(t, m.index.Close()) })
		s.realServers, s.configure = realServers, func(region string, config *core.Config) {
			if config.Webhooks.Rule = mocksOnly; region == abroad {
				config.Search.Engine = m.index
			}
		}
		deployed := cluster(s)
		s.regions = []string{abroad} // and so the default workspace is left untouched
		return deployed
	})
	return m
}

// run moves a workspace of the stopped server. wrap, if set, stands between the move and the region's store.
func (m *moving) run(workspace string, wrap func(store.Store) store.Store) (move.Report, error) {
	to := *m.to.regionIn(abroad)
	if wrap != nil {
		to.Store = wrap(to.Store)
	}
	return m.runTo(to, workspace)
}

func (m *moving) runTo(to region.Region, workspace string) (move.Report, error) {
	source := must(pebblestore.Open("data/store", pebblestore.Options{FS: m.from.deployment.(*embedded).disk, Logger: m.from.logger}))(m.t)
	defer func() { check(m.t, source.Close()) }()
	return core.Move(bounded(m.t), move.Config{
		Workspace: workspace, From: source, To: &to, ColdFolder: parquetv1.Prefix(workspace), Progress: func(protocol.Progress) {},
		FromObjects: m.from.plainObjectsIn("local").(objectstore.Copyable), ToObjects: m.to.plainObjectsIn(abroad).(objectstore.Copyable),
	})
}

func (m *moving) wantFailure(workspace string, wrap func(store.Store) store.Store, cause string) {
	m.t.Helper()
	if _, err := m.run(workspace, wrap); err == nil || !strings.Contains(err.Error(), cause) {
		m.t.Fatalf("the move of %s gave %v, want %q", workspace, err, cause)
	}
}

// losingAnEvent is a store that says it has stored what it has not.
type losingAnEvent struct{ store.Store }

func (s losingAnEvent) Project(ctx context.Context, shard int, p *store.Projection) error {
	for _, rows := range p.Channels {
		rows.Events = slices.DeleteFunc(slices.Clone(rows.Events), func(e *store.Event) bool { return e.Text == "hot regret" })
	}
	return s.Store.Project(ctx, shard, p)
}

// failingAtTheEnd fails the last write before the workspace would be served.
type failingAtTheEnd struct{ store.Store }

func (s failingAtTheEnd) Swap(ctx context.Context, name store.RecordName, old, value []byte) ([]byte, error) {
	if name.Group == "search" {
		return nil, errors.New("a crash")
	}
	return s.Store.Swap(ctx, name, old, value)
}

// regionInAnswer is all that may differ in an answer after a move.
var regionInAnswer = regexp.MustCompile(`,?"region":"(local|abroad)"`)

// readForMove returns the answer to every read that the workspace's state decides.
func readForMove(s *server) map[string]string {
	answers := make(map[string]string)
	read := func(u *user, paths ...string) {
		for _, path := range paths {
			got := u.call("GET /v1/"+path, "")
			answers[u.id+" "+path] = http.StatusText(got.status) + regionInAnswer.ReplaceAllString(got.body, "")
		}
	}
	for _, name := range []string{"bob", "cat", "dan"} {
		u := s.member(name)
		read(u, "channels", "threads", "blocks", "public-channels", "users/alice", "users/"+name+"/privacy")
		for channel, err := range u.Channels(bounded(s.t)) {
			if err != nil {
				break // the refusal is among the answers
			}
			at := "channels/" + channel.ID
			read(u, at+"/messages", at+"/events", at+"/members", at+"/pins")
			for _, message := range u.history(channel.ID) {
				read(u, at+"/threads/"+message.TS.String())
				for _, file := range message.Files {
					read(u, "files/"+file.ID, "files/"+file.ID+"/info")
				}
			}
		}
	}
	read(s.admin(), "admin/settings", "admin/retention", "admin/retention/storage", "admin/users", "admin/tiering/runs", "admin/audit")
	read(s.counsel(), "admin/holds", "admin/erasures", "admin/exports/key")
	return answers
}

func TestMoveToACluster(t *testing.T) {
	t.Parallel()
	testMove(t, newMoving(t, false, clusterInMemory))
}

func testMove(t *testing.T, m *moving) {
	from, to, ctx := m.from, m.to, bounded(t)
	neighbour := to.as(protocol.Identity{Workspace: "neighbour", User: "ann", Role: protocol.RoleServer})
	neighbour.want(http.StatusCreated, "POST /v1/channels", `{"kind":"public","id":"town","members":["ann"]}`)
	neighbour.say("town", "before")
	from.as(protocol.Identity{Workspace: "neighbour", User: "ann"}).want(http.StatusCreated, "POST /v1/channels", `{"kind":"dm","members":["bob"]}`)

	bob, cat := from.member("bob"), from.member("cat")
	from.writeExportable("deleted")
	evesFile := converseForErasure(t, from, "talk")
	from.create(protocol.KindPublic, "town", "bob", "cat", "dan", "fay")
	dm := must(bob.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"cat"}}))(t)
	file := bob.post("?name=plan.txt", []byte("the plan"))
	keyed := protocol.SendRequest{ChannelID: dm.ID, Text: "cold plover <@cat>", Files: protocol.FileIDs{file.ID}, IdempotencyKey: "once"}
	once := must(bob.Send(ctx, keyed))(t)
	must(from.member("fay").Send(ctx, protocol.SendRequest{ChannelID: "town", Text: "regret", Files: protocol.FileIDs{from.member("fay").post("?name=a", []byte("regret")).ID}}))(t)
	must(from.admin().ChangeRetention(ctx, protocol.RetentionChange{Retention: protocol.Retention{ColdAfter: new(protocol.Duration(time.Microsecond))}}))(t)
	from.tierNow()
	hot := protocol.MessageRef{ChannelID: "town", TS: bob.say("town", "hot heron").TS}
	from.member("fay").say("town", "hot regret")
	must(cat.Pin(ctx, hot))(t)
	must(cat.SendReceipt(ctx, dm.ID, protocol.ReceiptRequest{Seq: once.Seq, Status: protocol.StatusRead}))(t)
	check(t, cat.Block(ctx, "fay"))
	fleeting := must(bob.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindGroup, Members: []string{"cat"}, DisappearAfter: protocol.Duration(time.Hour)}))(t)
	bob.say(fleeting.ID, "soon gone")
	unsent := bob.post("?name=later.txt", []byte("later"))
	must(from.admin().DisableUser(ctx, "mallory"))(t)
	must(from.admin().UpdateSettings(ctx, protocol.SettingsUpdate{MembersCanCreatePublic: new(false)}))(t)
	must(from.counsel().CreateHold(ctx, protocol.HoldRequest{Matter: "suit", Scope: protocol.Scope{Users: []string{"eve"}}}))(t)
	held := must(from.counsel().CreateErasure(ctx, protocol.ErasureRequest{UserID: "eve", Confirm: true}))(t)
	from.awaitErasure(held.ID, protocol.JobDeferred)
	to.skew.Store(from.skew.Load())
	from.stop()

	// The cluster has met the workspace, and one of its channels, while they were empty.
	to.member("bob").want(http.StatusNotFound, "GET /v1/channels/town", "")
	early := to.member("mallory").dial()
	to.member("mallory").want(http.StatusOK, "GET /v1/channels", "")
	m.wantFailure("neighbour", nil, "already has data")
	m.wantFailure("mistyped", nil, "nothing of a workspace")
	m.wantFailure(protocol.DefaultWorkspace, func(s store.Store) store.Store { return losingAnEvent{s} }, `the events of channel "town" did not read back`)
	m.wantFailure(protocol.DefaultWorkspace, func(s store.Store) store.Store { return failingAtTheEnd{s} }, "a crash")
	to.member("bob").wantRefusal(http.StatusServiceUnavailable, "GET /v1/channels/town/messages", "", "being moved")
	neighbour.say("town", "during")

	// What the server deletes between two attempts must not stay from the first.
	from.start()
	must(from.backend().RemoveMember(ctx, "town", "dan"))(t)
	must(cat.Unpin(ctx, hot))(t)
	check(t, cat.Unblock(ctx, "fay"))
	from.awaitErasure(must(from.counsel().CreateErasure(ctx, protocol.ErasureRequest{UserID: "fay", Confirm: true}))(t).ID, protocol.JobDone)
	hook := from.addWebhook(protocol.WebhookSettings{})
	t.Cleanup(to.stop) // before its receiver
	everything := protocol.ExportRequest{Scope: protocol.Scope{All: true}}
	exportedBefore := from.exporter().export(everything)
	before := readForMove(from)
	from.stop()

	report := must(m.run(protocol.DefaultWorkspace, nil))(t)
	if report.Channels != 5 || report.HotEvents == 0 || report.ExportsLeft != 1 {
		t.Errorf("the report is %+v", report)
	}
	to.member("mallory").want(http.StatusForbidden, "GET /v1/channels", "")
	early.expectError(protocol.CodeUserDisabled)
	after := readForMove(to)
	for request, want := range before {
		if after[request] != want {
			t.Errorf("%s gives\n%s\nwant\n%s", request, after[request], want)
		}
	}
	exportedAfter := to.exporter().export(everything)
	for _, pattern := range []string{"events.jsonl", "files/*"} {
		if got, want := exportedAfter.read(pattern), exportedBefore.read(pattern); regionInAnswer.ReplaceAllString(got, "") != regionInAnswer.ReplaceAllString(want, "") || want == "" {
			t.Errorf("the export has in %s\n%s\nwant\n%s", pattern, got, want)
		}
	}
	for object, err := range to.plainObjectsIn(abroad).(objectstore.Copyable).Walk(ctx, "files/") {
		if check(t, err); object.Size == int64(len("regret")) {
			t.Errorf("the erased file is still there, as %s", object.Key)
		}
	}
	if _, err := m.run(protocol.DefaultWorkspace, nil); !errors.Is(err, move.ErrMoved) {
		t.Errorf("moving again gave %v", err)
	}

	bob = to.member("bob")
	if again := must(bob.Send(ctx, keyed))(t); again.Seq != once.Seq || again.TS != once.TS {
		t.Errorf("a repeated send gave %+v, and the first %+v", again, once)
	}
	if found := must(bob.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"cat"}}))(t); found.ID != dm.ID {
		t.Errorf("the DM is now %s, not %s", found.ID, dm.ID)
	}
	events := bob.log("town")
	next := must(bob.Send(ctx, protocol.SendRequest{ChannelID: "town", Text: "more", Files: protocol.FileIDs{unsent.ID}}))(t)
	if next.Seq != events[len(events)-1].Seq+1 {
		t.Errorf("the next seq is %d, after %d", next.Seq, events[len(events)-1].Seq)
	}
	hook.expect(next, "message more")
	if got := bob.fetch(http.StatusOK, "GET "+to.url+strings.TrimPrefix(must(bob.FileLink(ctx, file.ID, time.Minute))(t).URL, to.url), nil); got.body != "the plan" {
		t.Errorf("a link gives %q", got.body)
	}
	eventually(t, "search finds cold and hot", func() bool {
		return !slices.ContainsFunc([]string{"plover", "heron"}, func(word string) bool {
			return !strings.Contains(bob.call("POST /v1/search", `{"query":"`+word+`"}`).body, `"text"`)
		})
	})
	if counts := to.tierNow(); counts.MovedMessages < 2 {
		t.Errorf("a pass found the channels by age only for %+v", counts)
	}
	to.stepClock(2 * time.Hour)
	eventually(t, "the owner, unasked, has hidden what is due", func() bool {
		summary := must(to.stores[abroad].Channel(ctx, store.ChannelID{Workspace: protocol.DefaultWorkspace, ID: fleeting.ID}))(t)
		return slices.ContainsFunc(summary.Marks.GetPeriods(), (*store.Period).HasExpired)
	})
	if kept := to.storedTexts("talk"); !slices.Contains(kept, "secret file") {
		t.Errorf("under the hold, the channel has only %q", kept)
	}
	must(to.exporter().DeleteFinishedExports(ctx))(t) // or the erasure would wait for them
	must(to.counsel().ReleaseHold(ctx, "suit"))(t)
	to.awaitErasure(held.ID, protocol.JobDone)
	if kept := strings.Join(to.storedTexts("talk"), "\n"); strings.Contains(kept, "secret") {
		t.Errorf("after the release, the channel has %q", kept)
	}
	for object, err := range to.plainObjectsIn(abroad).(objectstore.Copyable).Walk(ctx, "files/") {
		if check(t, err); strings.Contains(object.Key, evesFile.ID) {
			t.Errorf("after the release, the bucket has %s", object.Key)
		}
	}
	must(to.exporter().ExportAudit(ctx, io.Discard, protocol.AuditHead{}, false))(t) // it checks the chain
	neighbour.wantHistory("town", "before", "during")
}

// A restore of a snapshot from before the move redoes a later erasure in a workspace that is empty.
func TestMoveDoesNotUndoARestoredErasure(t *testing.T) {
	t.Parallel()
	m, ctx := newMoving(t, false, clusterInMemory), bounded(t)
	m.from.create(protocol.KindPublic, "town", "eve")
	m.from.stop()
	r := m.to.regionIn(abroad)
	erasures := erasure.Erasures{Jobs: r.Jobs, Workspace: must(r.Workspaces.Get(ctx, protocol.DefaultWorkspace))(t)}
	check(t, erasures.Redo(ctx, ledger.Erasure{ID: "redone", UserID: "eve", CreatedTS: protocol.TSOf(r.Now())}))
	m.wantFailure(protocol.DefaultWorkspace, nil, "would bring back")
}

func TestMoveThatIsUnfinished(t *testing.T) {
	t.Parallel()
	m, ctx := newMoving(t, false, clusterInMemory), bounded(t)
	m.from.create(protocol.KindPublic, "town", "eve")
	m.from.member("eve").say("town", "held")
	must(m.from.counsel().CreateHold(ctx, protocol.HoldRequest{Matter: "suit", Scope: protocol.Scope{All: true}}))(t)
	held := must(m.from.counsel().CreateErasure(ctx, protocol.ErasureRequest{UserID: "eve", Confirm: true}))(t)
	m.from.awaitErasure(held.ID, protocol.JobDeferred)
	m.from.stop()
	m.wantFailure(protocol.DefaultWorkspace, func(s store.Store) store.Store { return failingAtTheEnd{s} }, "a crash")
	elsewhere := *m.to.regionIn(abroad)
	elsewhere.Name = home
	if _, err := m.runTo(elsewhere, protocol.DefaultWorkspace); err == nil || !strings.Contains(err.Error(), "finish the move there") {
		t.Errorf("a second attempt, to another region, gave %v", err)
	}
	m.to.stop()

	snapshot, _ := snapshotOf(m.to, abroad)
	finish := func(acts *ledger.Acts) error {
		_, err := core.FinishRestore(ctx, m.to.coreConfig(abroad, snapshot), abroad, acts, func(*region.Region) error { return nil }, func(r *region.Region) error {
			outcomes, err := tiering.FinishErasures(ctx, r, tiering.Config{Name: abroad})
			if len(outcomes) > 0 {
				t.Errorf("half a workspace was erased from: %+v", outcomes)
			}
			return err
		})
		return err
	}
	laterHold := &ledger.Acts{Policies: map[string]*policy.Policy{protocol.DefaultWorkspace: {Revision: 9}}}
	if err := finish(laterHold); err == nil || !strings.Contains(err.Error(), "restore a later one") {
		t.Errorf("with a hold that finishing the move would undo, the restore gave %v", err)
	}
	check(t, finish(new(ledger.Acts)))
}
