package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/presence"
	"github.com/dunlin-im/dunlin/core/store/rediscache"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	features = append(features,
		feature{name: "PresenceFollowsTheUsersOwnActivity", prepare: presenceInRedis, test: testPresenceFollowsTheUsersOwnActivity},
		feature{name: "WatchShowsOnlyWhatTheViewerMaySee", prepare: presenceInRedis, test: testWatchShowsOnlyWhatTheViewerMaySee},
	)
}

func presenceInRedis(s *server) func(string, *core.Config) {
	if !s.realServers {
		return nil
	}
	return presenceAt(s, servicestest.Redis(s.t).URL())
}

func presenceAt(s *server, redisURL string) func(string, *core.Config) {
	link := must(rediscache.Dial(rediscache.Config{URL: redisURL, Logger: s.logger}))(s.t)
	s.t.Cleanup(func() { check(s.t, link.Close()) })
	return func(region string, config *core.Config) {
		config.People.Presence = presence.Redis{Link: link, Prefix: region}
	}
}

func (u *user) presenceOf(id string) protocol.Presence {
	u.t.Helper()
	return must(u.Presence(dunlin.Background(bounded(u.t)), id))(u.t)
}

func testPresenceFollowsTheUsersOwnActivity(t *testing.T, s *server) {
	s.create(protocol.KindGroup, "g", "alice", "bob")
	alice, bob, ctx := s.member("alice"), s.secondEdge().member("bob"), bounded(t)
	if got := alice.presenceOf("bob"); got != (protocol.Presence{UserID: "bob"}) {
		t.Errorf("a user who was never seen is %+v", got)
	}
	// comesOnline leaves bob just gone, and returns when he was last seen.
	comesOnline := func(what string, act func()) protocol.TS {
		t.Helper()
		before := protocol.TSOf(time.Now().Add(time.Duration(s.skew.Load())))
		act()
		eventually(t, what+" shows bob online", func() bool { return alice.presenceOf("bob").Online })
		s.stepClock(protocol.OnlineFor)
		got := alice.presenceOf("bob")
		if got.Online || got.LastSeen < before {
			t.Fatalf("15 s after %s at %s, bob is %+v", what, before, got)
		}
		return got.LastSeen
	}
	var d *device
	seen := comesOnline("hello", func() { d = bob.dial() })

	alice.say("g", "an event for bob")
	d.expect(protocol.TypeMessage)
	must(s.backend().Send(ctx, protocol.SendRequest{ChannelID: "g", Text: "in his name", AsUser: "bob"}))(t)
	d.expect(protocol.TypeMessage)
	for _, frame := range []string{
		`{"type":"ping","id":1}`, `{"type":"refresh","id":1,"token":"` + bob.token + `"}`, `{"type":"active","id":1,"background":true}`,
		`{"type":"receipt","id":1,"channel_id":"g","seq":1,"status":"delivered"}`,
		`{"type":"call","id":1,"background":true,"method":"GET","path":"/v1/channels"}`,
	} {
		d.writef("%s", frame)
		if f := d.next(); f.Type == protocol.TypeError {
			t.Fatalf("%s gave %s", frame, f.line)
		}
	}
	bob.want(ok, "POST /v1/channels/g/receipts", `{"seq":1,"status":"delivered"}`)
	must(bob.Channel(dunlin.Background(ctx), "g"))(t)
	conn := bob.connect(dunlin.Options{Background: true})
	// Bob's own core answers him from its memory, so nothing can still be on its way.
	if got := bob.presenceOf("bob"); got.Online || got.LastSeen != seen {
		t.Fatalf("what bob did not do made him %+v", got)
	}

	comesOnline("a send", func() { must(conn.Send(ctx, protocol.SendRequest{ChannelID: "g", Text: "hi"}))(t) })
	comesOnline("a read", func() { check(t, conn.MarkRead("g", 2)) })
	comesOnline("looking", conn.Active)
	comesOnline("a call over the socket", func() { must(conn.Client().Channel(ctx, "g"))(t) })
	seen = comesOnline("a REST call", func() { must(bob.Channel(ctx, "g"))(t) })
	s.stepClock(-5 * time.Second)
	if !alice.presenceOf("bob").Online {
		t.Error("bob is offline after 10 s")
	}
	s.stepClock(5 * time.Second)

	s.member("carol").want(forbidden, "GET /v1/users/bob/presence", "")
	if got := s.as(protocol.Identity{Workspace: "other", User: "root", Role: protocol.RoleAdmin}).presenceOf("bob"); got.LastSeen != 0 {
		t.Errorf("another workspace sees %+v", got)
	}
	must(s.admin().UpdateSettings(ctx, protocol.SettingsUpdate{MembersCanSeePresence: new(false)}))(t)
	alice.want(forbidden, "GET /v1/users/bob/presence", "")
	conn.Close()
	check(t, d.conn.CloseNow())
	if got := s.backend().presenceOf("bob"); got.LastSeen != seen {
		t.Errorf("the backend sees %+v, want %s", got, seen)
	}
}

// watch returns the answer to a presence frame, sorted by user.
func (d *device) watch(users ...string) []protocol.Presence {
	d.t.Helper()
	d.writef(`{"type":"presence","id":1,"background":true,"user_ids":%s}`, must(protocol.Marshal(users))(d.t))
	return d.nextPresence()
}

// nextPresence skips events.
func (d *device) nextPresence() []protocol.Presence {
	d.t.Helper()
	for {
		if f := d.next(); f.Type == protocol.TypePresence {
			return decode[protocol.PresenceFrame](d.t, f).Users
		} else if f.Seq == 0 {
			d.t.Fatalf("got %s, want presence", f.line)
		}
	}
}

// glance writes presence as "online", "seen" or "blank", after each user's id.
func glance(users []protocol.Presence) (all []string) {
	for _, user := range users {
		state := " blank"
		if user.Online {
			state = " online"
		} else if user.LastSeen != 0 {
			state = " seen"
		}
		all = append(all, user.UserID+state)
	}
	return all
}

func testWatchShowsOnlyWhatTheViewerMaySee(t *testing.T, s *server) {
	s.create(protocol.KindPrivate, "one", "alice", "bob")
	s.create(protocol.KindPrivate, "two", "alice", "carol", "zed")
	alice, carol, ctx := s.member("alice"), s.member("carol"), bounded(t)
	act := func(id string) { s.member(id).want(ok, "GET /v1/channels", "") }
	d := alice.dial()
	want := func(got []protocol.Presence, want ...string) {
		t.Helper()
		if !slices.Equal(glance(got), want) {
			t.Fatalf("got %q, want %q", glance(got), want)
		}
	}
	act("bob")
	act("stranger")
	eventually(t, "bob is online", func() bool { return alice.presenceOf("bob").Online })
	want(d.watch("bob", "carol", "stranger", "zed"), "bob online", "carol blank", "stranger blank", "zed blank")
	s.stepClock(protocol.OnlineFor)
	want(d.nextPresence(), "bob seen")
	act("stranger")
	act("carol")
	want(d.nextPresence(), "carol online")

	must(carol.UpdatePrivacy(ctx, "carol", protocol.PrivacyUpdate{HideLastSeen: new(true)}))(t)
	want(d.nextPresence(), "carol blank")
	want([]protocol.Presence{alice.presenceOf("carol"), carol.presenceOf("carol"), s.backend().presenceOf("carol")}, "carol blank", "carol online", "carol online")

	// Zed's coming would follow any word of bob's.
	must(s.backend().RemoveMember(ctx, "one", "bob"))(t)
	act("bob")
	eventually(t, "bob is online", func() bool { return s.backend().presenceOf("bob").Online })
	act("zed")
	want(d.nextPresence(), "zed online")
	want(d.watch("bob", "zed"), "bob blank", "zed online")
	want(d.watch())
	s.create(protocol.KindPrivate, "three", "alice", "bob")
	want(d.watch("bob"), "bob online")
	s.backend().want(ok, "DELETE /v1/channels/three", "")
	want(d.watch("bob"), "bob blank")
	d.writef(`{"type":"presence","user_ids":%s}`, must(protocol.Marshal(slices.Repeat([]string{"x"}, protocol.MaxWatched+1)))(t))
	d.expectError(protocol.CodeTooLarge)

	// The SDK watches again after a restart, which last seen and privacy outlast.
	conn := alice.connect(dunlin.Options{Transport: dunlin.WebSocket})
	check(t, conn.Watch("carol", "zed"))
	want([]protocol.Presence{nextUpdate[dunlin.Presence](t, conn).Presence, nextUpdate[dunlin.Presence](t, conn).Presence}, "carol blank", "zed online")
	check(t, d.conn.CloseNow())
	s.stepClock(protocol.OnlineFor)
	gone := nextUpdate[dunlin.Presence](t, conn)
	s.restart()
	want([]protocol.Presence{nextUpdate[dunlin.Presence](t, conn).Presence}, "carol blank")
	if again := nextUpdate[dunlin.Presence](t, conn); again != gone || gone.Online || gone.LastSeen == 0 {
		t.Errorf("zed was %+v, and after a restart is %+v", gone, again)
	}
}

// nextUpdate skips updates of other types.
func nextUpdate[T dunlin.Update](t *testing.T, conn *dunlin.Conn) T {
	t.Helper()
	for ctx := bounded(t); ; {
		if update, wanted := must(conn.Next(ctx))(t).(T); wanted {
			return update
		}
	}
}

func TestWatchOutlivesItsCore(t *testing.T) {
	c := newCluster(t)
	c.create(protocol.KindPrivate, "far", "alice", "bob")
	d := c.member("alice").dial()
	d.watch("bob")
	// One of these two has the watch.
	for _, node := range c.cores[:2] {
		c.stopCore(node, (*gossip.Cluster).Leave)
		c.startCore(node)
		eventually(t, "the shards are shared again", c.settled)
	}
	c.member("bob").want(ok, "GET /v1/channels", "")
	for online := false; !online; {
		if f := d.next(); f.Type == protocol.TypePresence {
			pushed := decode[protocol.PresenceFrame](t, f)
			if online = pushed.Users[0].Online; pushed.ID != nil {
				t.Fatalf("a request was answered twice: %s", f.line)
			}
		}
	}
}
