package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

// channelCalls is every route that names a channel, with {id} for its id.
var channelCalls = []struct{ request, body string }{
	{"GET /v1/channels/{id}", ""},
	{"GET /v1/channels/{id}/members", ""},
	{"GET /v1/channels/{id}/messages", ""},
	{"GET /v1/channels/{id}/events", ""},
	{"POST /v1/messages", `{"channel_id":"{id}","text":"x"}`},
	{"POST /v1/channels/{id}/receipts", `{"seq":1,"status":"read"}`},
	{"PATCH /v1/channels/{id}", `{"name":"x"}`},
	{"POST /v1/channels/{id}/members", `{"user_ids":["zed"]}`},
	{"DELETE /v1/channels/{id}/members/zed", ""},
}

// wantStatuses makes each of channelCalls.
func (u *user) wantStatuses(channelID string, statuses ...int) {
	u.t.Helper()
	fill := strings.NewReplacer("{id}", channelID).Replace
	for i, call := range channelCalls {
		u.want(statuses[min(i, len(statuses)-1)], fill(call.request), fill(call.body))
	}
}

const ok, forbidden, hidden = http.StatusOK, http.StatusForbidden, http.StatusNotFound

func testWhoMayDoWhat(t *testing.T, s *server) {
	owner, member, stranger := s.member("alice"), s.member("bob"), s.member("eve")
	compliance := s.as(protocol.Identity{User: "legal", Role: protocol.RoleCompliance})
	admin := s.admin()
	create := func(kind protocol.Kind) string {
		return must(owner.CreateChannel(bounded(t), protocol.CreateChannelRequest{Kind: kind, Members: []string{"bob"}}))(t).ID
	}
	for _, kind := range []protocol.Kind{protocol.KindGroup, protocol.KindPrivate, protocol.KindPublic} {
		id := create(kind)
		owner.wantStatuses(id, ok)
		member.wantStatuses(id, ok, ok, ok, ok, ok, ok, forbidden)
		for _, manager := range []*user{s.backend(), admin} {
			manager.wantStatuses(id, ok, ok, ok, ok, ok, forbidden, ok)
		}
		for _, outsider := range []*user{stranger, compliance} {
			join := fmt.Sprintf(`{"user_ids":[%q]}`, outsider.id)
			if kind == protocol.KindPublic {
				outsider.wantStatuses(id, ok, ok, ok, ok, forbidden)
				outsider.want(ok, "POST /v1/channels/"+id+"/members", join)
				outsider.say(id, "joined")
			} else {
				outsider.wantStatuses(id, hidden)
				outsider.want(hidden, "POST /v1/channels/"+id+"/members", join)
			}
		}
	}
	dm := create(protocol.KindDM)
	member.wantStatuses(dm, ok, ok, ok, ok, ok, ok, forbidden)
	member.want(forbidden, "DELETE /v1/channels/"+dm+"/members/bob", "")
	s.backend().wantStatuses(dm, ok, ok, ok, ok, forbidden, forbidden, ok, forbidden)
	stranger.wantStatuses(dm, hidden)

	missing := stranger.call("GET /v1/channels/nothing", "").body
	if existing := stranger.call("GET /v1/channels/"+dm, "").body; strings.ReplaceAll(existing, dm, "nothing") != missing {
		t.Errorf("a hidden channel gives %s, but a missing one %s", existing, missing)
	}
	owner.want(forbidden, "POST /v1/channels", `{"kind":"private","id":"mine"}`)
	for _, notAdmin := range []*user{owner, s.backend(), compliance} {
		notAdmin.want(forbidden, "GET /v1/admin/settings", "")
		notAdmin.want(forbidden, "PATCH /v1/admin/settings", `{"members_can_post":false}`)
	}
}

func testPostingAsAnotherUser(t *testing.T, s *server) {
	s.create(protocol.KindPrivate, "c", "alice", "bob")
	s.member("bob").want(forbidden, "POST /v1/messages", `{"channel_id":"c","text":"x","as_user":"alice"}`)
	s.backend().want(forbidden, "POST /v1/messages", `{"channel_id":"c","text":"x","as_user":"eve"}`)
	s.backend().want(ok, "POST /v1/messages", `{"channel_id":"c","text":"x","as_user":"alice"}`)
	if got := s.member("bob").history("c"); len(got) != 1 || got[0].UserID != "alice" || got[0].ActorID != "backend" {
		t.Errorf("history = %+v", got)
	}
}

func testSettingsNarrowMembersOnly(t *testing.T, s *server) {
	alice, admin := s.member("alice"), s.admin()
	own := must(alice.CreateChannel(bounded(t), protocol.CreateChannelRequest{Kind: protocol.KindPrivate}))(t).ID
	s.create(protocol.KindPublic, "open")
	for _, tt := range []struct {
		setting, request, body string
		refusal                int
	}{
		{"post", "POST /v1/messages", `{"channel_id":"` + own + `","text":"x"}`, forbidden},
		{"open_dms", "POST /v1/channels", `{"kind":"dm","members":["bob"]}`, forbidden},
		{"create_groups", "POST /v1/channels", `{"kind":"group"}`, forbidden},
		{"create_private_channels", "POST /v1/channels", `{"kind":"private"}`, forbidden},
		{"create_public_channels", "POST /v1/channels", `{"kind":"public"}`, forbidden},
		{"join_public_channels", "POST /v1/channels/open/members", `{"user_ids":["alice"]}`, hidden},
		{"manage_members", "POST /v1/channels/" + own + "/members", `{"user_ids":["bob"]}`, forbidden},
	} {
		set := func(value bool) {
			admin.want(ok, "PATCH /v1/admin/settings", fmt.Sprintf(`{"members_can_%s":%v}`, tt.setting, value))
		}
		wantAllowed := func(u *user, body string) {
			if got := u.call(tt.request, body); got.status > http.StatusCreated {
				t.Errorf("%s, %s: %s", tt.setting, u.id, got.body)
			}
		}
		set(false)
		alice.want(tt.refusal, tt.request, tt.body)
		wantAllowed(s.backend(), strings.NewReplacer("alice", "x", "bob", "y").Replace(tt.body))
		set(true)
		wantAllowed(alice, tt.body)
	}
}

func testNothingCrossesWorkspaces(t *testing.T, s *server) {
	in := func(workspace, id string, role protocol.Role) *user {
		return s.as(protocol.Identity{Workspace: workspace, User: id, Role: role})
	}
	admins := map[string]*user{"a": in("a", "root", protocol.RoleAdmin), "b": in("b", "root", protocol.RoleAdmin)}
	dms := make(map[string]string)
	for workspace, admin := range admins {
		admin.want(http.StatusCreated, "POST /v1/channels", `{"kind":"public","id":"same","members":["alice"]}`)
		dms[workspace] = must(admin.CreateChannel(bounded(t), protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"alice", "bob"}}))(t).ID
	}
	aliceA, aliceB := in("a", "alice", ""), in("b", "alice", "")
	deviceB := aliceB.dial()
	aliceA.want(ok, "POST /v1/messages", `{"channel_id":"same","text":"secret of a","idempotency_key":"k"}`)
	aliceA.say(dms["a"], "secret of a")
	admins["a"].want(ok, "PATCH /v1/admin/settings", `{"members_can_post":false}`)

	deviceB.expectNothing("same", dms["a"])
	if events, pages := deviceB.sync(protocol.SyncFrame{Cursors: map[string]uint64{"same": 1, dms["a"]: 0}}); events != nil || len(pages[0].LostChannels) != 1 {
		t.Errorf("sync gave %+v, %+v", events, pages)
	}
	deviceB.writef(`{"type":"send","channel_id":%q,"text":"x"}`, dms["a"])
	deviceB.expectError(protocol.CodeNotAMember)
	aliceB.wantStatuses(dms["a"], hidden)
	admins["b"].wantStatuses(dms["a"], hidden)
	if list := aliceB.call("GET /v1/channels", "").body; strings.Contains(list, "secret") || strings.Contains(list, dms["a"]) {
		t.Errorf("b's channels: %s", list)
	}
	aliceB.want(ok, "POST /v1/messages", `{"channel_id":"same","text":"news of b","idempotency_key":"k"}`)
	s.restart()
	aliceA.wantHistory("same", "secret of a")
	aliceB.wantHistory("same", "news of b")
}

func testCreatingAgainFindsTheChannel(t *testing.T, s *server) {
	ids, errs := make([]string, 8), make([]error, 8)
	var openers sync.WaitGroup
	for i := range ids {
		pair := []string{"alice", "bob"}
		opener, ctx := s.member(pair[i%2]), bounded(t)
		openers.Go(func() {
			var dm protocol.Channel
			dm, errs[i] = opener.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{pair[1-i%2]}})
			ids[i] = dm.ID
		})
	}
	openers.Wait()
	for i, id := range ids {
		if check(t, errs[i]); id != ids[0] {
			t.Fatalf("one pair has DMs %q", ids)
		}
	}
	if listed := collect(t, s.member("bob").Channels(bounded(t))); len(listed) != 1 || listed[0].PeerID != "alice" {
		t.Errorf("bob's channels = %+v", listed)
	}

	backend := s.backend()
	backend.want(http.StatusCreated, "POST /v1/channels", `{"kind":"public","id":"c","members":["alice"]}`)
	backend.want(ok, "POST /v1/channels", `{"kind":"public","id":"c"}`)
	backend.want(http.StatusConflict, "POST /v1/channels", `{"kind":"private","id":"c"}`)
	// A DM refused for its id must not spoil the pair.
	backend.want(http.StatusConflict, "POST /v1/channels", `{"kind":"dm","id":"c","members":["x","y"]}`)
	s.member("x").want(http.StatusCreated, "POST /v1/channels", `{"kind":"dm","members":["y"]}`)
}

func testGroupHasALimit(t *testing.T, s *server) {
	users := make([]string, protocol.MaxGroupMembers+1)
	for i := range users {
		users[i] = fmt.Sprint("u", i)
	}
	_, err := s.backend().CreateChannel(bounded(t), protocol.CreateChannelRequest{Kind: protocol.KindGroup, Members: users})
	s.create(protocol.KindGroup, "g", users[1:]...)
	if _, addErr := s.backend().AddMembers(bounded(t), "g", users...); !protocol.HasCode(err, protocol.CodeGroupFull) || !protocol.HasCode(addErr, protocol.CodeGroupFull) {
		t.Errorf("creating gave %v, and adding %v", err, addErr)
	}
}
