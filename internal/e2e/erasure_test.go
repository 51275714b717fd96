package e2e

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	features = append(features, fileFeature("erasure", testErasure), exportFeature("ErasureDeletesStoredExports", testErasureDeletesStoredExports))
}

func (s *server) awaitErasure(id string, state protocol.JobState) (erasure protocol.Erasure) {
	s.t.Helper()
	eventually(s.t, "the erasure is "+string(state), func() bool {
		if erasure = must(s.counsel().Erasure(bounded(s.t), id))(s.t); erasure.State == protocol.JobFailed {
			s.t.Fatalf("the erasure failed: %v", erasure.Error)
		}
		return erasure.State == state
	})
	return erasure
}

// converseForErasure has eve take part in a channel in every way, and returns her file.
func converseForErasure(t *testing.T, s *server, id string) protocol.File {
	eve, bob := s.member("eve"), s.member("bob")
	s.create(protocol.KindPrivate, id, "eve", "bob", "cat")
	ref := func(sent protocol.Sent) protocol.MessageRef { return protocol.MessageRef{ChannelID: id, TS: sent.TS} }
	reply := func(u *user, root protocol.Sent, text string) {
		must(u.Send(bounded(t), protocol.SendRequest{ChannelID: id, Text: text, ThreadTS: root.TS}))(t)
	}
	hers, his := eve.say(id, "secret root <@cat>"), bob.say(id, "his root")
	reply(bob, hers, "his reply")
	reply(bob, his, "his own reply")
	reply(eve, his, "secret reply")
	must(eve.Edit(bounded(t), ref(hers), protocol.EditRequest{Text: new("secret edit <@cat>")}))(t)
	must(bob.Pin(bounded(t), ref(hers)))(t)
	must(eve.React(bounded(t), ref(his), "secret"))(t)
	must(eve.React(bounded(t), ref(his), "+1"))(t)
	must(bob.React(bounded(t), ref(his), "+1"))(t)
	must(eve.Delete(bounded(t), ref(eve.say(id, "secret regret"))))(t)
	spoken := must(s.backend().Send(bounded(t), protocol.SendRequest{ChannelID: id, Text: "secret by proxy", AsUser: "eve"}))(t)
	must(s.backend().Edit(bounded(t), ref(spoken), protocol.EditRequest{Text: new("secret edit by proxy")}))(t)
	file := eve.post("?name=secret.txt&channel_id="+id, []byte("secret bytes"))
	must(eve.Send(bounded(t), protocol.SendRequest{ChannelID: id, Text: "secret file", Files: protocol.FileIDs{file.ID}}))(t)
	s.backend().want(http.StatusOK, "PATCH /v1/channels/"+id, `{"archived":true}`)
	return file
}

// wantEveGone checks what a member sees, and returns the outline of the log.
func wantEveGone(t *testing.T, s *server, id string) (outline []string) {
	t.Helper()
	cat := s.member("cat")
	history := cat.history(id)
	if len(history) != 2 || !history[0].Deleted || history[0].ReplyCount != 1 || history[0].UserID != "" {
		t.Fatalf("%s has %+v, want her root as a stub, and his", id, history)
	}
	if his := history[1]; his.ReplyCount != 1 || !slices.Equal(his.ReplyUserIDs, []string{"bob"}) ||
		!reflect.DeepEqual(his.Reactions, []protocol.Reaction{{Emoji: "+1", Count: 1, UserIDs: []string{"bob"}}}) {
		t.Errorf("his root in %s is %+v", id, his)
	}
	if got := texts(collect(t, cat.Replies(bounded(t), protocol.MessageRef{ChannelID: id, TS: history[0].TS}))); !slices.Equal(got, []string{"his reply"}) {
		t.Errorf("her thread in %s has %q", id, got)
	}
	if c := must(cat.Channel(bounded(t), id))(t); c.UnreadCount != 1 || c.MentionCount != 0 || c.LastMessage.Text != "his root" || len(must(cat.Pins(bounded(t), id))(t)) > 0 {
		t.Errorf("%s is %+v, or has a pin", id, c)
	}
	for _, event := range cat.log(id) {
		if strings.Contains(event.Text, "secret") || (event.UserID == "eve" && event.Type != protocol.TypeMessageDeleted) {
			t.Errorf("%s replays %+v", id, event)
		}
		outline = append(outline, string(event.Type)+" "+event.UserID+" "+event.Text+" "+event.Emoji)
	}
	return outline
}

func testErasure(t *testing.T, f fileServer) {
	s := f.server
	eve, counsel := s.member("eve"), s.counsel()
	files := map[string]protocol.File{"free": converseForErasure(t, s, "free"), "held": converseForErasure(t, s, "held")}
	s.admin().want(http.StatusOK, "PATCH /v1/admin/retention", `{"cold_after":"1us"}`)
	if moved := s.tierNow().MovedMessages; moved != 16 {
		t.Fatalf("%d messages went cold", moved)
	}
	s.create(protocol.KindGroup, "left", "eve", "bob")
	eve.say("left", "secret before leaving")
	must(eve.RemoveMember(bounded(t), "left", "eve"))(t)
	must(s.backend().DeleteChannel(bounded(t), "left"))(t)
	s.create(protocol.KindPublic, "kept", "eve")
	eve.say("kept", "secret for a day")
	s.admin().want(http.StatusOK, "PATCH /v1/admin/retention", `{"channel_id":"kept","keep_at_least":"1d"}`)
	unsent := eve.post("", []byte("secret draft"))
	must(eve.SetProfile(bounded(t), "eve", protocol.Profile{Name: "Eve Secret"}))(t)
	must(eve.Report(bounded(t), protocol.ReportRequest{UserID: "bob", Reason: "secret grudge"}))(t)
	check(t, eve.Block(bounded(t), "dan"))
	must(counsel.CreateHold(bounded(t), protocol.HoldRequest{Matter: "case", Scope: protocol.Scope{Channels: []string{"held"}}}))(t)
	// Its dates cover no message, so it keeps only her records.
	must(counsel.CreateHold(bounded(t), protocol.HoldRequest{Matter: "eve", Scope: protocol.Scope{Users: []string{"eve"}, To: 1}}))(t)

	counsel.wantRefusal(http.StatusBadRequest, "POST /v1/admin/erasures", `{"user_id":"eve"}`, "confirm")
	dry := s.awaitErasure(must(counsel.CreateErasure(bounded(t), protocol.ErasureRequest{UserID: "eve", DryRun: true}))(t).ID, protocol.JobDone)
	eve.wantHistory("kept", "secret for a day")
	id := must(counsel.CreateErasure(bounded(t), protocol.ErasureRequest{UserID: "eve", Confirm: true}))(t).ID
	deferred := s.awaitErasure(id, protocol.JobDeferred)
	for _, got := range []protocol.Erasure{dry, deferred} {
		kept := make(map[string]protocol.ErasureCounts)
		for _, k := range got.Kept {
			kept[k.Matter] = k.ErasureCounts
		}
		want := map[string]protocol.ErasureCounts{"case": {Messages: 5, Edits: 2, Reactions: 2, Files: 1}, "eve": {Records: 2}, "": {Messages: 1}}
		if got.Destroyed != (protocol.ErasureCounts{Messages: 6, Edits: 2, Reactions: 2, Files: 2, Records: 1}) || !reflect.DeepEqual(kept, want) {
			t.Errorf("with dry_run %t, the report is %+v", got.DryRun, got.ErasureReport)
		}
	}
	if free, held := wantEveGone(t, s, "free"), wantEveGone(t, s, "held"); !slices.Equal(free, held) {
		t.Errorf("members can tell the hold:\n%q\n%q", free, held)
	}
	secrets := func(id string) int {
		return len(slices.DeleteFunc(s.storedTexts(id), func(text string) bool { return !strings.Contains(text, "secret") }))
	}
	stored := func(file protocol.File) bool { return len(f.regionsWith(file.ID)) > 0 }
	if got := []int{secrets("free"), secrets("left"), secrets("held"), secrets("kept")}; !slices.Equal(got, []int{0, 0, 7, 1}) {
		t.Errorf("the channels store %v of her texts", got)
	}
	if name, seen := must(s.backend().User(bounded(t), "eve"))(t).Name, must(s.backend().Presence(bounded(t), "eve"))(t).LastSeen; name != "" || seen != 0 {
		t.Errorf("she is named %q, and was last seen at %s", name, seen)
	}
	if eve.DeleteFile(bounded(t), files["held"].ID) == nil || stored(files["free"]) || stored(unsent) || !stored(files["held"]) {
		t.Error("of her files, only the held one should be stored")
	}
	if len(collect(t, eve.Blocks(bounded(t))))+len(collect(t, eve.Threads(bounded(t)))) > 0 || len(collect(t, s.admin().Reports(bounded(t), dunlin.ReportQuery{}))) != 1 {
		t.Error("she has blocks or threads, or her held report is gone")
	}

	eve.say("kept", "said afterwards")
	s.interrupt()
	must(counsel.ReleaseHold(bounded(t), "case"))(t)
	must(counsel.ReleaseHold(bounded(t), "eve"))(t)
	eventually(t, "the releases let the erasure go on", func() bool {
		erasure := s.awaitErasure(id, protocol.JobDeferred)
		return len(erasure.Kept) == 1 && erasure.Kept[0].Reason == protocol.KeptByRetention
	})
	s.stepClock(25 * time.Hour)
	if done := s.awaitErasure(id, protocol.JobDone); done.Destroyed != (protocol.ErasureCounts{Messages: 12, Edits: 4, Reactions: 4, Files: 3, Records: 3}) || len(done.Kept) > 0 {
		t.Errorf("in the end the report is %+v", done.ErasureReport)
	}
	if secrets("held")+secrets("kept") > 0 || stored(files["held"]) || len(collect(t, s.admin().Reports(bounded(t), dunlin.ReportQuery{}))) > 0 {
		t.Error("a text, a file or a report is left")
	}
	wantEveGone(t, s, "held")
	eve.wantHistory("kept", "said afterwards")
}

// Many at once, so that some need what the ones before them changed.
func TestErasureKeepsBadgesAndCrowdedReactionsRight(t *testing.T) {
	s := newServer(t, embed)
	eve, bob := s.member("eve"), s.member("bob")
	crowd := []string{"eve", "bob", "cat"}
	for i := range protocol.MaxListedReactors {
		crowd = append(crowd, numbered(i))
	}
	s.create(protocol.KindPublic, "hall", crowd...)
	root := protocol.MessageRef{ChannelID: "hall", TS: bob.say("hall", "root").TS}
	for _, id := range crowd[3:] {
		must(s.member(id).React(bounded(t), root, "+1"))(t)
	}
	must(eve.React(bounded(t), root, "+1"))(t)
	must(bob.Send(bounded(t), protocol.SendRequest{ChannelID: "hall", Text: "his reply", ThreadTS: root.TS}))(t)
	for range 3 {
		must(eve.Send(bounded(t), protocol.SendRequest{ChannelID: "hall", Text: "secret reply", ThreadTS: root.TS}))(t)
		eve.burst("hall", 90, func(int) string { return "secret <!channel>" })
		bob.say("hall", "his")
	}
	eve.say("hall", "secret last word")
	// This reaction outlasts the event that added it.
	s.backend().want(http.StatusOK, "PATCH /v1/channels/hall", `{"disappear_after":"1h"}`)
	must(eve.React(bounded(t), root, "wave"))(t)
	s.stepClock(2 * time.Hour)
	s.tierNow()
	s.restart()

	erasure := s.awaitErasure(must(s.counsel().CreateErasure(bounded(t), protocol.ErasureRequest{UserID: "eve", Confirm: true}))(t).ID, protocol.JobDone)
	if erasure.Destroyed.Messages != 274 || erasure.Destroyed.Reactions != 1 {
		t.Errorf("the report is %+v", erasure.ErasureReport)
	}
	eve.wantHistory("hall", "root", "his", "his", "his")
	if got := must(eve.Message(bounded(t), root))(t); got.ReplyCount != 1 || len(got.Reactions) != 1 || got.Reactions[0].Count != 100 || slices.Contains(got.Reactions[0].UserIDs, "eve") {
		t.Errorf("the root is %+v", got)
	}
	if got := must(s.member("cat").Channel(bounded(t), "hall"))(t); got.UnreadCount != 4 || got.MentionCount != 0 || got.LastMessage.Text != "his" {
		t.Errorf("the channel is %+v", got)
	}
}

func testErasureDeletesStoredExports(t *testing.T, s exportServer) {
	counsel, ctx := s.exporter(), bounded(t)
	for _, id := range []string{"free", "held"} {
		s.create(protocol.KindPrivate, id, "eve", "bob")
		s.member("eve").say(id, "secret in "+id)
	}
	must(counsel.CreateHold(ctx, protocol.HoldRequest{Matter: "case", Scope: protocol.Scope{Channels: []string{"held"}}}))(t)
	start := func(request protocol.ExportRequest) string {
		request.Format = protocol.FormatJSONL
		return must(counsel.CreateExport(ctx, request))(t).ID
	}
	his, held := start(protocol.ExportRequest{Scope: protocol.Scope{Users: []string{"bob"}}}), start(protocol.ExportRequest{Hold: "case"})
	counsel.finishExport(his)
	counsel.finishExport(held)
	reached, proceed := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	s.watch.beforePart.Store(new(func(ctx context.Context) error {
		reach()
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return ctx.Err()
	}))
	running := start(protocol.ExportRequest{})
	<-reached

	id := must(counsel.CreateErasure(ctx, protocol.ErasureRequest{UserID: "eve", Confirm: true}))(t).ID
	if got := s.awaitErasure(id, protocol.JobDeferred); !slices.Equal(got.DeletedExports, []string{his}) || !slices.Equal(got.AwaitedExports, []string{running}) {
		t.Errorf("the report is %+v", got.ErasureReport)
	}
	if got := counsel.awaitExport(his); got.Downloadable || !strings.Contains(got.Error.Detail, id) {
		t.Errorf("the export with her text is %+v", got)
	}
	close(proceed)
	counsel.finishExport(running)
	s.stepClock(25 * time.Hour)
	eventually(t, "the export that was under way has gone", func() bool { return len(s.awaitErasure(id, protocol.JobDeferred).DeletedExports) == 2 })
	counsel.finishExport(held)
}

func TestErasureReachesWhatWasSaidBeforeTheClockSteppedBack(t *testing.T) {
	s := newServer(t, embed)
	s.create(protocol.KindPublic, "hall", "eve")
	s.member("eve").say("hall", "secret")
	s.stepClock(-time.Minute)
	s.awaitErasure(must(s.counsel().CreateErasure(bounded(t), protocol.ErasureRequest{UserID: "eve", Confirm: true}))(t).ID, protocol.JobDone)
	if texts := s.storedTexts("hall"); slices.Contains(texts, "secret") {
		t.Errorf("the channel stores %q", texts)
	}
}

func testErasedUserHasNoDevices(t *testing.T, p *pushing) {
	eve := p.member("eve")
	eve.register("phone", p.browser())
	eve.connect(dunlin.Options{Device: "laptop"}).Close()
	request := protocol.ErasureRequest{UserID: "eve", Confirm: true}
	for _, want := range []int64{2, 0} {
		if got := p.awaitErasure(must(p.counsel().CreateErasure(bounded(t), request))(t).ID, protocol.JobDone); got.Destroyed.Records != want {
			t.Errorf("%d records were destroyed, want %d", got.Destroyed.Records, want)
		}
	}
	if names := eve.deviceNames(); names != nil {
		t.Errorf("she still has %q", names)
	}
}
