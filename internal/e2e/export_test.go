package e2e

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/exports"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/objectstore"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
	"github.com/dunlin-im/dunlin/tiering/export/manifest"
)

func init() {
	features = append(features,
		exportFeature("ExportHasAllHistoryInEveryFormat", testExportHasAllHistoryInEveryFormat),
		exportFeature("ExportCoversItsScopeAndReadsNoMore", testExportCoversItsScopeAndReadsNoMore),
		exportFeature("ExportOutlastsMovesDestructionAndARestart", testExportOutlastsMovesDestructionAndARestart),
	)
}

func testExportHasAllHistoryInEveryFormat(t *testing.T, s exportServer) {
	ctx, counsel, ids := bounded(t), s.exporter(), []string{"one", "two"}
	if empty := counsel.export(protocol.ExportRequest{}); empty.read("events.jsonl") != "" {
		t.Error("an empty workspace has events")
	}
	for _, id := range ids {
		s.writeExportable(id)
	}
	got := counsel.export(protocol.ExportRequest{TimeZone: "Asia/Kolkata"})
	for _, id := range ids {
		got.wantFates(id, strings.Repeat("x", exportedEvents))
		rows := got.rows(id)
		if first := rows[2]; first.Text != "first wording" || !first.Edited || first.UserEmail != "alice@example.com" ||
			rows[3].DeletedBy != "bob" || rows[3].Text != exportedMarkup || rows[5].Text != "second wording" || rows[15].Type != "channel_deleted" {
			t.Errorf("the rows are %+.200v", rows)
		}
		if file := rows[4].Files[0]; got.read(file.Path) != exportedBytes || !strings.HasSuffix(file.Path, "-con-plan.txt") {
			t.Errorf("the attachment is %+v", file)
		}
	}
	if members := got.read("members.jsonl"); strings.Count(members, "\n") != 6 || strings.Count(members, `"left_seq":14`) != 2 || !strings.Contains(members, "+05:30") {
		t.Errorf("the members are %s", members)
	}
	for format, file := range map[protocol.ExportFormat]string{"csv": "events.csv", "parquet": "events.parquet", "rsmf": "*q3-plans-*.rsmf", "html": "*q3-plans.html"} {
		got := counsel.export(protocol.ExportRequest{Format: format})
		if counts := must(manifest.Verify(got, ""))(t).Counts; counts.Events != 2*exportedEvents || counts.Messages != 2*exportedMessages ||
			counts.Channels != 2 || counts.Attachments != 2 || got.read(file) == "" {
			t.Errorf("%s has %+v", format, counts)
		}
	}

	listed := collect(t, counsel.Exports(ctx))
	latest := protocol.ExportsPath + "/" + listed[0].ID
	link := must(counsel.ExportLink(ctx, listed[0].ID))(t).URL
	response := must(counsel.http.Get(s.url + link))(t) //nolint:noctx,bodyclose // as a browser would, and it is closed below
	defer response.Body.Close()
	must(manifest.Verify(unzipExport(t, must(io.ReadAll(response.Body))(t)), ""))(t)
	counsel.want(http.StatusUnauthorized, "GET "+strings.Replace(link, listed[0].ID, listed[1].ID, 1), "")
	s.admin().want(http.StatusForbidden, "GET "+latest+"/download", "")
	stranger := s.as(protocol.Identity{Workspace: "other", User: "counsel", Role: protocol.RoleCompliance})
	stranger.want(http.StatusNotFound, "GET "+latest+"/download", "")
	counsel.want(http.StatusBadRequest, "GET "+latest+"/download?part=../x", "")
	if slices.Equal(must(stranger.ExportKey(ctx))(t).PublicKey, must(counsel.ExportKey(ctx))(t).PublicKey) {
		t.Error("two workspaces have one key")
	}

	check(t, counsel.DeleteExport(ctx, listed[0].ID))
	counsel.want(http.StatusNotFound, "GET "+link, "")
	s.sweepExports(protocol.ExportLifetime - time.Hour)
	counsel.export(protocol.ExportRequest{})
	// The first export is two days older than the rest.
	if left := collect(t, counsel.Exports(ctx)); len(listed) != 6 || len(left) != 5 {
		t.Errorf("there were %d exports, and %d are left", len(listed), len(left))
	}
	if s.sweepExports(2 * time.Hour); must(counsel.DeleteFinishedExports(ctx))(t).Deleted != 1 || s.storedExports() != 0 {
		t.Errorf("%d objects are left", s.storedExports())
	}
}

func (s exportServer) sweepExports(after time.Duration) {
	s.stepClock(after)
	for _, region := range s.regions {
		check(s.t, exports.Service{Region: s.regionIn(region)}.Sweep(bounded(s.t)))
	}
}

func (s exportServer) storedExports() (objects int) {
	for _, region := range s.regions {
		objects += len(collect(s.t, s.objectsIn(region).List(bounded(s.t), "exports/")))
	}
	return objects
}

// wantExactly checks an export's fates in a cold channel, and that it read no event that it left out.
func (s exportServer) wantExactly(scope protocol.Scope, channelID, fates string) {
	s.t.Helper()
	s.watch.coldSeqs.Clear()
	s.exporter().export(protocol.ExportRequest{Scope: scope}).wantFates(channelID, fates)
	for i, fate := range fates {
		if _, read := s.watch.coldSeqs.Load(uint64(i + 1)); read != (fate == 'x') {
			s.t.Errorf("seq %d of %q was read from cold storage: %t", i+1, fates, read)
		}
	}
}

func testExportCoversItsScopeAndReadsNoMore(t *testing.T, s exportServer) {
	ctx, counsel, alice, carol := bounded(t), s.exporter(), s.member("alice"), s.member("carol")
	must(carol.SetProfile(ctx, "carol", protocol.Profile{Email: "carol@example.com"}))(t)
	s.create(protocol.KindPrivate, "other", "alice")
	s.create(protocol.KindPrivate, "c", "alice", "bob") // seq 1
	nextMonth := func() {
		s.stepClock(pastColdAfter)
		s.tierNow()
	}
	say := func(u *user, text string) protocol.MessageRef {
		return protocol.MessageRef{ChannelID: "c", TS: u.say("c", text).TS}
	}
	early := say(alice, "january") // 2
	nextMonth()
	first, last := say(alice, "february"), say(alice, "late february") // 3, 4
	nextMonth()
	say(alice, "march") // 5
	nextMonth()
	must(s.backend().AddMembers(ctx, "c", "carol"))(t)                            // 6
	must(alice.Edit(ctx, first, protocol.EditRequest{Text: new("in april")}))(t)  // 7
	must(alice.Edit(ctx, early, protocol.EditRequest{Text: new("unrelated")}))(t) // 8
	must(carol.React(ctx, last, "eyes"))(t)                                       // 9
	say(carol, "her own")                                                         // 10
	must(carol.Unreact(ctx, last, "eyes"))(t)                                     // 11
	must(alice.Edit(ctx, first, protocol.EditRequest{Text: new("once more")}))(t) // 12
	must(alice.Delete(ctx, last))(t)                                              // 13
	nextMonth()

	february := protocol.Scope{Channels: []string{"c"}, From: first.TS, To: last.TS}
	s.wantExactly(february, "c", "--xx--x-x-xxx")
	carols := protocol.Scope{Users: []string{"carol"}}
	s.wantExactly(carols, "c", "-----xxxxxxxx")
	own := counsel.export(protocol.ExportRequest{Scope: carols, AccessRequest: true})
	if own.wantFates("c", "-----x--xxx--"); strings.Contains(own.read("*.jsonl"), "alice") || !strings.Contains(own.read("user.json"), "carol@example.com") {
		t.Errorf("her own data is %s%s", own.read("*.jsonl"), own.read("user.json"))
	}
	must(counsel.CreateHold(ctx, protocol.HoldRequest{Matter: "m", Scope: february}))(t)
	counsel.export(protocol.ExportRequest{Hold: "m", Scope: protocol.Scope{From: last.TS}}).wantFates("c", "---x----x-x-x")
	both := counsel.export(protocol.ExportRequest{Scope: protocol.Scope{Users: carols.Users, Channels: []string{"other"}}})
	both.wantFates("other", "x")
	both.wantFates("c", "-----xxxxxxxx")
	for body, cause := range map[string]string{
		`{"format":"pdf"}`: "format", `{"format":"csv","channels":["typo"]}`: "typo", `{"format":"csv","hold":"none"}`: "none",
		`{"format":"csv","time_zone":"Mars"}`: "time_zone", `{"format":"csv","access_request":true}`: "one user", `{"format":"csv","hold":"m","to":"1"}`: "dates",
	} {
		if refused := counsel.call("POST "+protocol.ExportsPath, body); refused.status/100 != 4 || !strings.Contains(refused.problem.Detail, cause) {
			t.Errorf("%s gave %+v", body, refused)
		}
	}

	must(carol.RemoveMember(ctx, "c", "carol"))(t)
	say(alice, "unseen") // 15
	nextMonth()
	s.wantExactly(carols, "c", "-----xxxxxxxxx-")
	must(s.admin().Delete(ctx, first))(t)
	counsel.export(protocol.ExportRequest{Scope: protocol.Scope{Users: []string{"root"}}}).wantFates("c", "---------------x")

	for key, objects := range s.watch.cold.Range {
		check(t, objects.(objectstore.Store).Delete(ctx, key.(string)))
	}
	s.restart()
	failed := counsel.awaitExport(must(counsel.CreateExport(ctx, protocol.ExportRequest{Format: protocol.FormatJSONL}))(t).ID)
	got := counsel.downloadExport(failed.ID)
	if _, err := manifest.Verify(got, ""); failed.State != protocol.JobFailed || !errors.Is(err, manifest.ErrIncomplete) {
		t.Errorf("without a cold file, the export is %s, and verifying gives %v", failed.State, err)
	}
	got.wantFates("c", "!!!!!!!!!!!!!!!x")
}

// holdPart makes the nth part from now wait until it is released, or its worker stops.
func (s exportServer) holdPart(nth int64) (reached <-chan struct{}, release func()) {
	var count atomic.Int64
	arrived, released := make(chan struct{}), make(chan struct{})
	s.watch.beforePart.Store(new(func(ctx context.Context) error {
		if count.Add(1) != nth {
			return nil
		}
		close(arrived)
		select {
		case <-released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}))
	return arrived, sync.OnceFunc(func() { close(released) })
}

func testExportOutlastsMovesDestructionAndARestart(t *testing.T, s exportServer) {
	ctx, counsel, alice := bounded(t), s.exporter(), s.member("alice")
	s.created = len(s.regions) - 1 // so that the channel is at home
	s.create(protocol.KindPrivate, "c", "alice")
	var sent []protocol.Sent // seqs 2 to 30
	for i := range 29 {
		if i == 19 {
			s.stepClock(100 * 24 * time.Hour)
		}
		sent = append(sent, alice.say("c", "text"))
	}
	file := must(alice.Upload(ctx, strings.NewReader("bytes"), dunlin.UploadOptions{Name: "a", ChannelID: "c"}))(t)
	must(alice.Send(ctx, protocol.SendRequest{ChannelID: "c", Files: []string{file.ID}}))(t) // 31
	must(counsel.CreateHold(ctx, protocol.HoldRequest{Matter: "m", Scope: protocol.Scope{All: true, From: sent[12].TS, To: sent[13].TS}}))(t)
	// Only the home region has work, but another would still store an empty part.
	start := func(heldPart int64) (id string, release func()) {
		for _, region := range s.regions[1:] {
			s.stopTiering(region)
		}
		reached, release := s.holdPart(heldPart)
		id = must(counsel.CreateExport(ctx, protocol.ExportRequest{Format: protocol.FormatJSONL}))(t).ID
		select {
		case <-reached:
		case <-ctx.Done():
			t.Fatal("the export did not store a part")
		}
		for _, region := range s.regions[1:] {
			s.startTiering(region)
		}
		return id, release
	}

	id, release := start(1)
	counsel.want(http.StatusConflict, "GET "+protocol.ExportsPath+"/"+id+"/download", "")
	must(s.admin().ChangeRetention(ctx, protocol.RetentionChange{Retention: protocol.Retention{DeleteAfter: new(protocol.Duration(90 * 24 * time.Hour))}, Confirm: true}))(t)
	s.stepClock(pastColdAfter)
	s.tierNow()
	release()
	counsel.finishExport(id).wantFates("c", "xxxxxxx"+"ddddddxxddddd"+"xxxxxxxxxxx")
	counsel.export(protocol.ExportRequest{Hold: "m"}).wantFates("c", "dddddddddddddxxddddd-----------")

	near := s.regionIn(s.regions[0])
	view := must(near.Chat.SystemView(ctx, store.ChannelID{Workspace: protocol.DefaultWorkspace, ID: "c"}))(t)
	must(near.Chat.Scrub(ctx, view, must(near.Chat.PolicyOf(ctx, view.ID.Workspace))(t), policy.Erased, must(near.Chat.History(view).EventsAt(ctx, []uint64{22}))(t)))(t)
	id, _ = start(2)
	alice.say("c", "too late")
	s.interrupt()
	resumed := counsel.finishExport(id)
	if resumed.wantFates("c", "dddddddddddddxxdddddxexxxxxxxxx>"); resumed.read("files/*") != "bytes" {
		t.Error("the attachment is missing")
	}

	must(counsel.DeleteFinishedExports(ctx))(t)
	id, _ = start(2)
	if cancelled := must(counsel.CancelExport(ctx, id))(t); cancelled.State != protocol.JobCancelled || cancelled.Downloadable {
		t.Errorf("the export is %+v", cancelled)
	}
	eventually(t, "the cancelled export's parts are gone", func() bool { return len(collect(t, near.Objects.List(ctx, "exports/"))) == 0 })
}

func TestExportNamesARegionThatIsDown(t *testing.T) {
	c := newCluster(t)
	c.stopCore(c.cores[2], (*gossip.Cluster).Leave)
	if got := c.exporter().call("POST "+protocol.ExportsPath, `{"format":"csv"}`); got.status != http.StatusServiceUnavailable || !strings.Contains(got.problem.Detail, abroad) {
		t.Errorf("the answer is %+v", got)
	}
}
