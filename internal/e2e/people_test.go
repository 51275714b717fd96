package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/golang-jwt/jwt/v5"

	"github.com/dunlin-im/dunlin/edge"
	"github.com/dunlin-im/dunlin/edge/uplink"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/protocol/relay"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	features = append(features,
		feature{name: "ProfilesOverRESTAndTheSocket", test: testProfilesOverRESTAndTheSocket},
		feature{name: "ConnChangesMessagesAndHearsNotices", test: testConnChangesMessagesAndHearsNotices},
		feature{name: "BlocksReportsAndHiddenReads", test: testBlocksReportsAndHiddenReads},
		feature{name: "DisablingAndRevokingReachEveryEdge", test: testDisablingAndRevokingReachEveryEdge},
	)
}

func testProfilesOverRESTAndTheSocket(t *testing.T, s *server) {
	alice, bob, ctx := s.member("alice"), s.member("bob"), bounded(t)
	if got := bob.want(ok, "GET /v1/users/alice", "").body; got != `{"id":"alice"}` {
		t.Errorf("a user with no profile is %s", got)
	}
	overSocket := alice.connect(dunlin.Options{}).Client()
	profile := protocol.Profile{Name: "Alice", Email: "alice@example.com", Avatar: "https://example.com/a.png", Metadata: protocol.RawJSON(`{"team":1}`)}
	must(overSocket.SetProfile(ctx, "alice", profile))(t)
	must(s.backend().SetProfile(ctx, "../a b", protocol.Profile{Name: "Odd"}))(t)
	edited := strings.Replace(bob.want(ok, "GET /v1/users/bob", "").body, "}", `,"name":"Bob"}`, 1)
	if got := bob.want(ok, "PUT /v1/users/bob", edited).body; got != edited {
		t.Errorf("putting back %s gave %s", edited, got)
	}
	bob.want(ok, "PUT /v1/users/bob", `{"id":"bob"}`)
	alice.want(http.StatusBadRequest, "PUT /v1/users/alice", edited)
	bob.want(forbidden, "PUT /v1/users/alice", `{"name":"Mallory"}`)
	bob.want(forbidden, "GET /v1/users/alice/privacy", "")
	bob.want(forbidden, "PATCH /v1/users/alice/privacy", `{"hide_last_seen":false}`)
	for _, body := range []string{`{"avatar":"javascript:alert(1)"}`, `{"avatar":" javascript:x"}`, `{"email":"nobody"}`, `{"name":"a\nb"}`, `{"metadata":[]}`} {
		alice.want(http.StatusBadRequest, "PUT /v1/users/alice", body)
	}
	for reader, email := range map[*dunlin.Client]string{overSocket: profile.Email, s.backend().Client: profile.Email, bob.Client: ""} {
		users := must(reader.Users(ctx, "nobody", "alice", "../a b"))(t)
		if len(users) != 3 || users[0].ID != "nobody" || users[1].Name != "Alice" || users[1].Email != email || users[2].Name != "Odd" {
			t.Errorf("users = %+v, want the email %q", users, email)
		}
		if odd := must(reader.User(ctx, "../a b"))(t); odd.Name != "Odd" {
			t.Errorf("got %+v", odd)
		}
	}
	if other := must(s.as(protocol.Identity{Workspace: "other", User: "alice"}).User(ctx, "alice"))(t); other.Name != "" {
		t.Errorf("another workspace reads %+v", other)
	}
	if _, err := overSocket.Users(ctx, slices.Repeat([]string{"x"}, protocol.MaxProfilesPerRequest+1)...); !protocol.HasCode(err, protocol.CodeTooLarge) {
		t.Errorf("too many users: %v", err)
	}

	// More calls than may be in flight, and an answer that no frame can hold.
	s.create(protocol.KindPrivate, "c", "alice")
	results := make(chan error)
	for range 30 {
		go func() {
			_, err := overSocket.Send(ctx, protocol.SendRequest{ChannelID: "c", Text: strings.Repeat("x", protocol.MaxTextChars)})
			results <- err
		}()
	}
	for range 30 {
		check(t, <-results)
	}
	if _, err := overSocket.MessagePage(ctx, "c", dunlin.MessageQuery{}); !protocol.HasCode(err, protocol.CodeTooLarge) {
		t.Errorf("a page of 1.2 MB: %v", err)
	}
	if all := collect(t, overSocket.Messages(ctx, "c", dunlin.MessageQuery{Page: dunlin.Page{Limit: 20}})); len(all) != 30 {
		t.Errorf("read %d messages", len(all))
	}

	d := bob.dial()
	for call, want := range map[string]protocol.Code{
		`"method":"GET","path":"/v1/channels/c"`:           protocol.CodeNotAMember,
		`"method":"GET","path":"/v1/admin/settings"`:       protocol.CodeForbidden,
		`"method":"GET","path":"/v1/../openapi.json"`:      protocol.CodeNotFound,
		`"method":"GET","path":"/openapi.json"`:            protocol.CodeInvalidArgument,
		`"method":"GET","path":"/v1/%zz"`:                  protocol.CodeInvalidArgument,
		`"path":"/v1/channels"`:                            protocol.CodeInvalidArgument,
		`"method":"DELETE","path":"/v1/users/bob"`:         protocol.CodeWrongMethod,
		`"method":"PUT","path":"/v1/users/bob","body":[1]`: protocol.CodeMalformed,
	} {
		d.writef(`{"type":"call","id":7,%s}`, call)
		if refusal := d.expectError(want); *refusal.ID != 7 || refusal.Status != want.Info().Status {
			t.Errorf("%s gave %+v", call, refusal)
		}
	}
	d.writef(`{"type":"call","id":8,"method":"GET","path":"/v1/users/bob"}`)
	if got := string(d.next().line); got != `{"type":"result","id":8,"status":200,"body":{"id":"bob"}}` {
		t.Errorf("got %s", got)
	}

	s.restart()
	if got := must(alice.User(ctx, "alice"))(t); got.Avatar != profile.Avatar || string(got.Metadata) != `{"team":1}` {
		t.Errorf("after a restart: %+v", got)
	}
}

func testBlocksReportsAndHiddenReads(t *testing.T, s *server) {
	alice, bob, carol, admin, ctx := s.member("alice"), s.member("bob"), s.member("carol"), s.admin(), bounded(t)
	dm := must(bob.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"alice"}}))(t).ID
	rude := bob.say(dm, "something rude")

	// Alice's connection is older than her choice.
	conn, d := alice.connect(dunlin.Options{}), bob.dial()
	must(alice.UpdatePrivacy(ctx, "alice", protocol.PrivacyUpdate{HideReadReceipts: new(true)}))(t)
	check(t, conn.MarkRead(dm, rude.Seq))
	if got := decode[protocol.ReceiptNotice](t, d.expect(protocol.TypeReceipt)); got.Status != protocol.StatusDelivered {
		t.Errorf("bob is told %+v", got)
	}

	if got := glance(d.watch("alice")); got[0] == "alice blank" {
		d.nextPresence() // her coming was still on its way
	}
	for _, user := range []string{"carol", "bob", "bob"} {
		check(t, alice.Block(ctx, user))
	}
	if pushed, asked := d.nextPresence(), bob.presenceOf("alice"); pushed[0] != asked || asked != (protocol.Presence{UserID: "alice"}) {
		t.Errorf("once blocked, bob sees %+v and %+v", pushed, asked)
	}
	post := fmt.Sprintf(`{"channel_id":%q,"text":"again"}`, dm)
	const openDM = `{"kind":"dm","members":["alice"]}`
	bob.want(forbidden, "POST /v1/messages", post)
	carol.want(forbidden, "POST /v1/channels", openDM)
	s.as(protocol.Identity{Workspace: "other", User: "carol"}).want(http.StatusCreated, "POST /v1/channels", openDM)
	alice.want(http.StatusBadRequest, "PUT /v1/blocks/alice", "")
	testBlockersAreLeftOut(t, s)
	first := alice.want(ok, "GET /v1/blocks?limit=1", "").body
	if blocks := collect(t, alice.Blocks(ctx)); len(blocks) != 2 || blocks[1].UserID != "carol" || !strings.Contains(first, `"has_more":true`) {
		t.Errorf("alice blocks %+v; the first page is %s", blocks, first)
	}
	check(t, alice.Unblock(ctx, "bob"))
	if got := d.nextPresence(); got[0].LastSeen == 0 {
		t.Errorf("once unblocked, bob sees %+v", got)
	}
	bob.want(ok, "POST /v1/messages", post)

	about := fmt.Sprintf(`{"channel_id":%q,"ts":%q,"user_id":"framed","reason":"abuse"}`, dm, rude.TS)
	carol.want(http.StatusNotFound, "POST /v1/reports", about)
	alice.want(http.StatusBadRequest, "POST /v1/reports", `{"reason":"of nothing"}`)
	if filed, again := alice.want(http.StatusCreated, "POST /v1/reports", about), alice.want(ok, "POST /v1/reports", about); filed.body != again.body {
		t.Errorf("%s was followed by %s", filed.body, again.body)
	}
	for i := range protocol.MaxReportsPerHour {
		must(carol.Report(ctx, protocol.ReportRequest{UserID: fmt.Sprint("user", i)}))(t)
	}
	if got := carol.want(http.StatusTooManyRequests, "POST /v1/reports", `{"user_id":"bob"}`); got.problem.RetryAfter() < 50*time.Minute {
		t.Errorf("got %s", got.body)
	}
	s.stepClock(time.Hour)
	carol.want(http.StatusCreated, "POST /v1/reports", `{"user_id":"bob"}`)

	open := collect(t, admin.Reports(ctx, dunlin.ReportQuery{}))
	if len(open) != protocol.MaxReportsPerHour+2 || open[0].UserID != "bob" || open[0].ReporterID != "alice" || open[0].TS != rude.TS {
		t.Fatalf("the open reports are %+v", open)
	}
	if page := admin.want(ok, "GET /v1/admin/reports?limit=2", "").body; strings.Contains(page, "rude") || !strings.Contains(page, `"has_more":true`) {
		t.Errorf("the first page is %s", page)
	}
	resolve := "POST /v1/admin/reports/" + open[0].ID + "/resolve"
	for _, role := range []protocol.Role{protocol.RoleMember, protocol.RoleServer, protocol.RoleCompliance} {
		s.as(protocol.Identity{User: "bob", Role: role}).want(forbidden, "GET /v1/admin/reports", "")
		s.as(protocol.Identity{User: "bob", Role: role}).want(forbidden, resolve, "{}")
	}
	stranger := s.as(protocol.Identity{Workspace: "other", User: "root", Role: protocol.RoleAdmin})
	stranger.want(http.StatusNotFound, resolve, "{}")
	if theirs := collect(t, stranger.Reports(ctx, dunlin.ReportQuery{})); len(theirs) != 0 {
		t.Errorf("another workspace's admin reads %+v", theirs)
	}
	must(admin.ResolveReport(ctx, open[0].ID, "warned"))(t)
	must(admin.ResolveReport(ctx, open[0].ID, "too late"))(t)
	resolved := collect(t, admin.Reports(ctx, dunlin.ReportQuery{Resolved: true}))
	if len(resolved) != 1 || resolved[0].Resolution != "warned" || resolved[0].ResolvedBy != "root" || len(collect(t, admin.Reports(ctx, dunlin.ReportQuery{}))) != len(open)-1 {
		t.Errorf("the resolved reports are %+v, or that one is still open", resolved)
	}
	alice.want(http.StatusCreated, "POST /v1/reports", about)
}

func testBlockersAreLeftOut(t *testing.T, s *server) {
	dan, erin, ctx := s.member("dan"), s.member("erin"), bounded(t)
	check(t, dan.Block(ctx, "erin"))
	group := must(erin.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindGroup, Members: []string{"dan", "fay"}}))(t).ID
	members := "/v1/channels/" + group + "/members"
	add := func(u *user, users string, want uint64) {
		t.Helper()
		var changed protocol.MembersChanged
		check(t, protocol.Unmarshal([]byte(u.want(ok, "POST "+members, `{"user_ids":[`+users+`]}`).body), &changed))
		if changed.MemberCount != want {
			t.Errorf("%s adding %s gave %+v, want %d members", u.id, users, changed, want)
		}
	}
	add(erin, `"dan"`, 2)
	add(erin, `"dan","gus"`, 3)
	dan.want(http.StatusNotFound, "GET "+members, "")

	// Someone who may add nobody is refused as if there were no block.
	check(t, dan.Block(ctx, "fay"))
	s.member("fay").want(forbidden, "POST "+members, `{"user_ids":["dan"]}`)
	s.member("fay").want(forbidden, "POST "+members, `{"user_ids":["dan","fay"]}`)

	add(s.as(protocol.Identity{User: "erin", Role: protocol.RoleServer}), `"dan"`, 4)
	dan.want(ok, "DELETE "+members+"/dan", "")
	add(erin, `"dan"`, 3)
	check(t, dan.Unblock(ctx, "erin"))
	add(erin, `"dan"`, 4)
}

func testConnChangesMessagesAndHearsNotices(t *testing.T, s *server) {
	s.create(protocol.KindGroup, "g", "alice", "bob")
	alice, ctx := s.member("alice"), bounded(t)
	mine, theirs := alice.connect(dunlin.Options{}), s.member("bob").connect(dunlin.Options{})
	check(t, mine.Typing("g", 0))
	if got := nextUpdate[dunlin.Typing](t, theirs); got.UserID != "alice" || got.ChannelID != "g" || got.Until.IsZero() {
		t.Errorf("got %+v", got)
	}
	ref := protocol.MessageRef{ChannelID: "g", TS: must(mine.Send(ctx, protocol.SendRequest{ChannelID: "g", Text: "one"}))(t).TS}
	nextUpdate[dunlin.Event](t, theirs)
	announced := func(kind protocol.FrameType) func(protocol.Sent, error) {
		return func(sent protocol.Sent, err error) {
			t.Helper()
			if got := nextUpdate[dunlin.Event](t, must(theirs, err)(t)); got.Type != kind || got.Seq != sent.Seq || got.MessageTS != ref.TS {
				t.Fatalf("got %+v, want %s at %d", got, kind, sent.Seq)
			}
		}
	}
	announced(protocol.TypeMessageEdited)(mine.Edit(ctx, ref, protocol.EditRequest{Text: new("two")}))
	announced(protocol.TypeReactionAdded)(theirs.React(ctx, ref, "tada"))
	announced(protocol.TypeReactionRemoved)(theirs.Unreact(ctx, ref, "tada"))
	announced(protocol.TypePinAdded)(mine.Pin(ctx, ref))
	announced(protocol.TypePinRemoved)(mine.Unpin(ctx, ref))
	if _, err := theirs.Edit(ctx, ref, protocol.EditRequest{Text: new("forged")}); !protocol.HasCode(err, protocol.CodeForbidden) {
		t.Errorf("editing another's message: %v", err)
	}
	alice.want(ok, fmt.Sprintf("PATCH /v1/channels/g/threads/%s", ref.TS), `{"following":true}`)
	if got := nextUpdate[dunlin.ThreadState](t, mine); !got.Following || got.ThreadTS != ref.TS {
		t.Errorf("got %+v", got)
	}
	announced(protocol.TypeMessageDeleted)(mine.Delete(ctx, ref))

	away := mine.Position()
	alice.want(ok, "PATCH /v1/channels/g/preferences", `{"muted":true}`)
	for _, conn := range []*dunlin.Conn{mine, alice.connect(dunlin.Options{Resume: away})} {
		if got := nextUpdate[dunlin.Preferences](t, conn); !got.Muted || got.ChannelID != "g" {
			t.Errorf("got %+v", got)
		}
	}
}

// secondEdge returns the server as seen through another edge, which in a cluster is abroad.
func (s *server) secondEdge() *server {
	var cores relay.Connector
	linked := func() bool { return true }
	switch d := s.deployment.(type) {
	case *embedded:
		cores = d.core
	case *clustered:
		links := d.join(gossip.Node{Name: "edge2", Role: protocol.NodeEdge, Region: abroad})
		up := uplink.New(uplink.Config{Link: links})
		s.t.Cleanup(links.Gossip.Close)
		s.t.Cleanup(up.Close)
		cores, linked = up, func() bool { return up.Cores() == len(d.cores) }
	}
	verifier := must(token.NewVerifier(s.t.Context(), token.Config{Secrets: token.FixedSecret([]byte(secret))}))(s.t)
	second := must(edge.Listen(edge.Config{Listen: "127.0.0.1:0", Verifier: verifier, Logger: s.logger, Linger: 100 * time.Millisecond}, cores))(s.t)
	s.t.Cleanup(func() { check(s.t, second.Shutdown(stopping(s.t))) })
	eventually(s.t, "the second edge is linked", linked)
	return &server{t: s.t, url: second.URL()}
}

// expectClose checks that the next frame is the connection's last.
func (d *device) expectClose(code protocol.Code) protocol.ErrorFrame {
	d.t.Helper()
	last := d.expectError(code)
	if _, _, err := d.conn.Read(bounded(d.t)); protocol.CloseCode(websocket.CloseStatus(err)) != code.Info().Close || last.CloseCode != code.Info().Close {
		d.t.Fatalf("closed with %d and %v, want %d", last.CloseCode, err, code.Info().Close)
	}
	return last
}

// wantShutOut checks that both hello and REST refuse the user's token.
func (u *user) wantShutOut(code protocol.Code) (detail string) {
	u.t.Helper()
	if got := u.want(code.Info().Status, "GET /v1/channels", ""); got.problem.Code != code {
		u.t.Errorf("REST gave %s, want %s", got.problem.Code, code)
	}
	_, err := u.Connect(bounded(u.t), dunlin.Options{Transport: dunlin.WebSocket})
	if !protocol.HasCode(err, code) {
		u.t.Fatalf("connecting gave %v, want %s", err, code)
	}
	return err.Error()
}

func testDisablingAndRevokingReachEveryEdge(t *testing.T, s *server) {
	admin, alice, ctx, far := s.admin(), s.member("alice"), bounded(t), s.secondEdge()
	s.create(protocol.KindPrivate, "c", "alice", "bob")
	s.create(protocol.KindPrivate, "d", "alice", "bob")
	bob, farBob := s.member("bob"), far.member("bob")
	namesake := s.as(protocol.Identity{Workspace: "other", User: "bob"}).dial()
	bystander, near, distant := alice.dial(), bob.dial(), farBob.dial()

	sessions := collect(t, admin.Sessions(ctx, "bob"))
	if len(sessions) != 2 || sessions[0].Device != "test" || sessions[0].OpenedTS == 0 || sessions[0].Edge == "" {
		t.Fatalf("bob's sessions are %+v", sessions)
	}
	var listed []string
	for cursor, more := "", true; more; {
		var page protocol.SessionPage
		check(t, protocol.Unmarshal([]byte(admin.want(ok, "GET /v1/admin/sessions?limit=1&cursor="+cursor, "").body), &page))
		listed, cursor, more = append(listed, page.Sessions[0].UserID), page.NextCursor, page.HasMore
	}
	if !slices.Equal(listed, []string{"alice", "bob", "bob"}) {
		t.Errorf("the pages list %q", listed)
	}

	stranger := s.as(protocol.Identity{Workspace: "third", User: "root", Role: protocol.RoleAdmin})
	for request, strangerGets := range map[string]int{
		"GET /v1/admin/users": ok, "GET /v1/admin/users/bob": ok, "GET /v1/admin/sessions": ok,
		"POST /v1/admin/users/bob/disable": ok, "POST /v1/admin/users/alice/enable": ok, "POST /v1/admin/users/bob/revoke": ok,
		"DELETE /v1/admin/sessions/" + sessions[0].ID: http.StatusNotFound,
	} {
		for _, role := range []protocol.Role{protocol.RoleMember, protocol.RoleServer, protocol.RoleCompliance} {
			s.as(protocol.Identity{User: "bob", Role: role}).want(forbidden, request, "")
		}
		if got := stranger.want(strangerGets, request, ""); strings.Contains(got.body, "opened_ts") {
			t.Errorf("another workspace's admin reads %s", got.body)
		}
	}
	near.expectNothing()
	distant.expectNothing()
	admin.want(http.StatusBadRequest, "POST /v1/admin/users/root/disable", "")

	s.create(protocol.KindPrivate, "e", "carol")
	const asCarol, asCarolOnce = `{"channel_id":"e","text":"x","as_user":"carol"}`, `{"channel_id":"e","text":"x","as_user":"carol","idempotency_key":"k"}`
	stored := s.backend().want(ok, "POST /v1/messages", asCarolOnce).body
	must(admin.DisableUser(ctx, "carol"))(t)
	for _, backend := range []*user{s.backend(), far.backend()} {
		if got := backend.want(forbidden, "POST /v1/messages", asCarol); !strings.Contains(got.body, "disabled") {
			t.Errorf("posting as a disabled user gave %s", got.body)
		}
	}
	if got := alice.want(forbidden, "POST /v1/messages", asCarol); strings.Contains(got.body, "disabled") {
		t.Errorf("a member is told %s", got.body)
	}
	if again := s.backend().want(ok, "POST /v1/messages", asCarolOnce).body; again != stored {
		t.Errorf("a post gave %s, and its retry %s", stored, again)
	}
	must(admin.EnableUser(ctx, "carol"))(t)
	s.backend().want(ok, "POST /v1/messages", asCarol)

	if standing := must(admin.DisableUser(ctx, "bob"))(t); !standing.Disabled || standing.MissingRegions != nil {
		t.Errorf("got %+v", standing)
	}
	for _, id := range []string{"c", "d"} {
		alice.say(id, "not for bob")
		bystander.expect(protocol.TypeMessage)
	}
	if near.expectClose(protocol.CodeUserDisabled).CloseCode.Reconnect() || distant.expectClose(protocol.CodeUserDisabled).CloseCode.Reconnect() {
		t.Error("a disabled user is told to come back")
	}
	namesake.expectNothing()
	bob.wantShutOut(protocol.CodeUserDisabled)
	far.member("bob").wantShutOut(protocol.CodeUserDisabled)
	if disabled := collect(t, admin.DisabledUsers(ctx)); len(disabled) != 1 || disabled[0].UserID != "bob" || len(collect(t, admin.Sessions(ctx, "bob"))) != 0 {
		t.Errorf("the disabled are %+v, or bob is still listed as connected", disabled)
	}

	must(admin.EnableUser(ctx, "bob"))(t)
	near, distant = bob.dial(), farBob.dial()
	renewing := must(dunlin.New(dunlin.Config{URL: s.url, TokenSource: func(context.Context) (string, error) {
		return token.Sign([]byte(secret), protocol.Identity{User: "bob"}, time.Now().Add(time.Hour))
	}}))(t)
	conn := (&user{Client: renewing, t: t}).connect(dunlin.Options{})
	justBefore := far.member("bob")
	must(admin.RevokeTokens(ctx, "bob"))(t)
	justAfter := far.member("bob").dial()
	if !near.expectClose(protocol.CodeTokenRevoked).CloseCode.Reconnect() || !distant.expectClose(protocol.CodeTokenRevoked).CloseCode.Reconnect() {
		t.Error("a user with a revoked token is told to stay away")
	}
	justBefore.wantShutOut(protocol.CodeTokenRevoked)
	justAfter.writef(`{"type":"refresh","token":%q}`, justBefore.token)
	justAfter.expectError(protocol.CodeTokenRevoked)
	eventually(t, "the SDK is back with a new token", func() bool { return conn.Status().Connects == 2 })
	conn.Close()

	undated := func(id string) *user {
		u := s.member(id)
		u.token = must(jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": id, "exp": time.Now().Add(time.Hour).Unix()}).SignedString([]byte(secret)))(t)
		u.Client = must(dunlin.New(dunlin.Config{URL: s.url, Token: u.token}))(t)
		return u
	}
	undated("alice").want(ok, "GET /v1/channels", "")
	if detail := undated("bob").wantShutOut(protocol.CodeTokenRevoked); !strings.Contains(detail, "iat") {
		t.Errorf("the refusal does not name the claim: %s", detail)
	}
	if standing := must(admin.Standing(ctx, "bob"))(t); standing.Disabled || standing.RevokedTS == 0 || len(collect(t, admin.DisabledUsers(ctx))) != 0 {
		t.Errorf("got %+v, or bob is still listed as disabled", standing)
	}

	second := far.member("alice").dial()
	newest := slices.MaxFunc(collect(t, admin.Sessions(ctx, "alice")), func(a, b protocol.Session) int { return int(a.OpenedTS - b.OpenedTS) })
	must(admin.EndSession(ctx, newest.ID))(t)
	second.expectClose(protocol.CodeSessionEnded)
	bystander.expectNothing()
	admin.want(http.StatusNotFound, fmt.Sprint("DELETE /v1/admin/sessions/", newest.ID), "")
}

func TestDisabledUsersStayOutWhileHomeIsDown(t *testing.T) {
	c := newCluster(t)
	as := func(id string, role protocol.Role) *user {
		return c.as(protocol.Identity{Workspace: "w", User: id, Role: role})
	}
	admin := as("root", protocol.RoleAdmin)
	must(admin.DisableUser(bounded(t), "before"))(t)
	must(admin.SetRegions(bounded(t), protocol.Placement{Home: home, Regions: []string{home, abroad}}))(t)
	must(admin.DisableUser(bounded(t), "after"))(t)
	admin.want(http.StatusCreated, "POST /v1/channels", `{"kind":"private","id":"far","region":"abroad","members":["alice"]}`)
	for _, node := range c.cores {
		c.stopCore(node, (*gossip.Cluster).Leave)
	}
	c.startCore(c.cores[2])
	eventually(t, "the core abroad serves", c.settled)

	as("alice", protocol.RoleMember).say("far", "still here")
	as("before", protocol.RoleMember).wantShutOut(protocol.CodeUserDisabled)
	as("after", protocol.RoleMember).wantShutOut(protocol.CodeUserDisabled)
}

func TestCallCountsOnceTowardTheRateLimit(t *testing.T) {
	d := newServer(t, rateLimited(0.001)).member("alice").dial() // which allows one command
	const call = `{"type":"call","method":"GET","path":"/v1/channels"}`
	d.writef(call)
	d.expect(protocol.TypeResult)
	d.writef(call)
	d.expectError(protocol.CodeRateLimited)
}
