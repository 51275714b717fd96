package e2e

import (
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

func init() {
	features = append(features,
		feature{name: "ColdHistoryReadsAndChangesAsHot", test: testColdHistoryReadsAndChangesAsHot},
		searchFeature("SearchReachesColdHistory", testSearchReachesColdHistory),
		feature{name: "TieringRunsAreAnAdminsOwn", test: testTieringRunsAreAnAdminsOwn},
	)
}

// pastColdAfter is more than the default cold_after.
const pastColdAfter = 31 * 24 * time.Hour

// awaitTieringRun asks for a pass, and returns it once it has ended.
func (u *user) awaitTieringRun() protocol.TieringRun {
	u.t.Helper()
	run := must(u.StartTieringRun(bounded(u.t)))(u.t)
	eventually(u.t, "the pass has ended", func() bool {
		run = must(u.TieringRun(bounded(u.t), run.ID))(u.t)
		return !run.State.Active()
	})
	return run
}

// tierNow makes a pass over the default workspace, which must succeed.
func (s *server) tierNow() protocol.TieringCounts {
	s.t.Helper()
	run := s.admin().awaitTieringRun()
	if run.State != protocol.JobDone {
		s.t.Fatalf("the pass is %s: %v", run.State, run.Error)
	}
	return run.Result
}

func testColdHistoryReadsAndChangesAsHot(t *testing.T, s *server) {
	alice, ctx, ids := s.member("alice"), bounded(t), []string{"one", "two"}
	refs := make(map[string][]protocol.MessageRef)
	for _, id := range ids {
		s.create(protocol.KindPrivate, id, "alice", "bob")
		for i := range 5 {
			refs[id] = append(refs[id], protocol.MessageRef{ChannelID: id, TS: alice.say(id, "said "+strconv.Itoa(i)).TS})
		}
		must(alice.Send(ctx, protocol.SendRequest{ChannelID: id, Text: "first reply", ThreadTS: refs[id][0].TS}))(t)
		must(alice.React(ctx, refs[id][1], "wave"))(t)
	}
	read := func() (all []any) {
		for _, id := range ids {
			all = append(all, alice.history(id), alice.log(id), collect(t, alice.Replies(ctx, refs[id][0])), must(alice.Message(ctx, refs[id][3]))(t))
		}
		return append(all, collect(t, s.member("bob").Channels(ctx)))
	}
	moveAll := func(messages int64) {
		t.Helper()
		s.stepClock(pastColdAfter)
		hot := read()
		if counts := s.tierNow(); counts.MovedMessages != messages || counts.MovedChannels != 2 {
			t.Fatalf("the pass gave %+v, want %d messages of 2 channels moved", counts, messages)
		}
		if cold := read(); !reflect.DeepEqual(cold, hot) {
			t.Fatalf("cold reads give\n%+v\nand hot ones gave\n%+v", cold, hot)
		}
	}
	moveAll(12)

	s.restart()
	for _, id := range ids {
		must(alice.Edit(ctx, refs[id][1], protocol.EditRequest{Text: new("edited")}))(t)
		must(alice.Delete(ctx, refs[id][2]))(t)
		must(alice.React(ctx, refs[id][3], "tada"))(t)
		must(alice.Send(ctx, protocol.SendRequest{ChannelID: id, Text: "second reply", ThreadTS: refs[id][0].TS}))(t)
		alice.wantHistory(id, "said 0", "edited", "said 3", "said 4")
		if got := texts(collect(t, alice.Replies(ctx, refs[id][0]))); !slices.Equal(got, []string{"first reply", "second reply"}) {
			t.Errorf("the thread has %q", got)
		}
		if got := must(alice.Message(ctx, refs[id][3]))(t); len(got.Reactions) != 1 {
			t.Errorf("the message has the reactions %+v", got.Reactions)
		}
	}
	moveAll(2)
	if counts := s.tierNow(); !reflect.DeepEqual(counts, protocol.TieringCounts{}) {
		t.Errorf("a pass with nothing due gave %+v", counts)
	}
}

func testSearchReachesColdHistory(t *testing.T, s searchServer) {
	alice := s.member("alice")
	s.create(protocol.KindPrivate, "one", "alice")
	alice.say("one", "glacier first")
	edited := alice.say("one", "glacier second")
	s.awaitIndexed("glacier", 2)
	s.stepClock(pastColdAfter)
	if counts := s.tierNow(); counts.MovedMessages != 2 {
		t.Fatalf("the pass gave %+v", counts)
	}
	alice.wantFound("glacier", "glacier first", "glacier second")
	must(alice.Edit(bounded(t), protocol.MessageRef{ChannelID: "one", TS: edited.TS}, protocol.EditRequest{Text: new("moraine")}))(t)
	must(s.admin().Reindex(bounded(t)))(t)
	if rebuilt := s.awaitRebuild(); rebuilt < 2 {
		t.Errorf("the rebuild read %d messages", rebuilt)
	}
	s.awaitIndexed("moraine", 1)
	alice.wantFound("glacier", "glacier first")
	alice.wantFound("moraine", "moraine")
}

func testTieringRunsAreAnAdminsOwn(t *testing.T, s *server) {
	const runs = "/v1/admin/tiering/runs"
	admin, other := s.admin(), s.as(protocol.Identity{Workspace: "other", User: "root", Role: protocol.RoleAdmin})
	s.create(protocol.KindPublic, "general", "alice")
	s.stepClock(pastColdAfter)
	if run := other.awaitTieringRun(); run.State != protocol.JobDone || run.Result.MovedEvents != 0 {
		t.Errorf("another workspace's pass gave %+v", run)
	}
	first := admin.awaitTieringRun()
	s.stepClock(time.Second)
	second := must(admin.StartTieringRun(bounded(t)))(t)
	if listed := collect(t, admin.TieringRuns(bounded(t))); len(listed) != 2 || listed[0].ID != second.ID || listed[1].Result.MovedChannels != 1 {
		t.Errorf("the list is %+v", listed)
	}
	var page protocol.TieringRunPage
	check(t, protocol.Unmarshal([]byte(admin.want(ok, "GET "+runs+"?limit=1", "").body), &page))
	check(t, protocol.Unmarshal([]byte(admin.want(ok, "GET "+runs+"?limit=1&cursor="+page.NextCursor, "").body), &page))
	if len(page.Runs) != 1 || page.Runs[0].ID != first.ID || page.HasMore {
		t.Errorf("the second page is %+v", page)
	}
	admin.want(http.StatusBadRequest, "GET "+runs+"?cursor=%00", "")
	other.want(http.StatusNotFound, "GET "+runs+"/"+first.ID, "")
	for _, request := range []string{"POST " + runs, "GET " + runs, "GET " + runs + "/" + first.ID} {
		s.backend().want(http.StatusForbidden, request, "")
	}
}
