package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/push/pushtest"
	"github.com/dunlin-im/dunlin/internal/netguard"
	"github.com/dunlin-im/dunlin/protocol"
)

// mocksOnly lets a server reach the mocks, which listen on this one address.
var mocksOnly = netguard.Rule{Allowed: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}

// pushing is a server with a mock of each provider.
type pushing struct {
	*server
	apns *pushtest.APNs
	fcm  *pushtest.FCM
	web  *pushtest.WebPush
}

func init() {
	var servers sync.Map
	prepare := func(s *server) func(string, *core.Config) {
		p := &pushing{s, pushtest.NewAPNs(s.t), pushtest.NewFCM(s.t), pushtest.NewWebPush(s.t)}
		servers.Store(s, p)
		return func(_ string, config *core.Config) {
			config.Push = core.PushConfig{APNs: &p.apns.Config, FCM: &p.fcm.Config, WebPushContact: "mailto:ops@example.com", WebPushRule: mocksOnly}
		}
	}
	for name, test := range map[string]func(*testing.T, *pushing){
		"ErasedUserHasNoDevices":      testErasedUserHasNoDevices,
		"WhoIsPushed":                 testWhoIsPushed,
		"DeviceHasOneUserAtATime":     testDeviceHasOneUserAtATime,
		"QueuedPushFollowsTheMessage": testQueuedPushFollowsTheMessage,
	} {
		features = append(features, feature{name, prepare, func(t *testing.T, s *server) {
			p, _ := servers.LoadAndDelete(s)
			test(t, p.(*pushing))
		}})
	}
}

// phone is a registered device, and how many of its pushes a test has checked.
type phone struct {
	*pushtest.Device
	t       *testing.T
	checked int
}

func (p *pushing) browser() *pushtest.Device {
	return p.web.NewDevice(must(p.backend().PushInfo(bounded(p.t)))(p.t).VAPIDPublicKey)
}

func (u *user) register(name string, device *pushtest.Device) *phone {
	u.t.Helper()
	must(u.RegisterDevice(bounded(u.t), name, protocol.RegisterDeviceRequest{PushAddress: device.Address}))(u.t)
	return &phone{Device: device, t: u.t, checked: len(device.Received())}
}

func (u *user) deviceNames() (names []string) {
	for _, device := range must(u.Devices(bounded(u.t)))(u.t) {
		names = append(names, device.Device)
	}
	return names
}

// everyoneLeaves passes the time after which a user who did something is away.
func (p *pushing) everyoneLeaves() { p.stepClock(protocol.OnlineFor + time.Second) }

// expect waits for the next push, which must have this body. Those of one channel keep
// their order, so it also shows that none came in between.
func (p *phone) expect(body string) protocol.Push {
	p.t.Helper()
	eventually(p.t, "a push says "+body, func() bool { return len(p.Received()) > p.checked })
	got := p.Received()[p.checked]
	if p.checked++; got.Body != body {
		p.t.Fatalf("the next push is %+v, want the body %q", got, body)
	}
	return got
}

func (p *phone) expectBadge(body string, badge uint64) {
	p.t.Helper()
	if got := p.expect(body); got.Badge != badge {
		p.t.Errorf("%q has the badge %d, want %d", body, got.Badge, badge)
	}
}

func messagePath(sent protocol.Sent) string {
	return fmt.Sprintf("/v1/channels/%s/messages/%s", sent.ChannelID, sent.TS)
}

func testWhoIsPushed(t *testing.T, s *pushing) {
	alice, bob, carol := s.member("alice"), s.member("bob"), s.member("carol")
	s.create(protocol.KindDM, "dm", "alice", "bob")
	s.create(protocol.KindGroup, "group", "alice", "bob", "carol")
	s.create(protocol.KindPublic, "open", "alice", "bob", "carol")
	alice.want(ok, "PUT /v1/users/alice", `{"name":"Alice"}`)
	bob.want(ok, "PUT /v1/users/bob", `{"name":"Bob"}`)
	s.backend().want(ok, "PATCH /v1/channels/open", `{"name":"news"}`)
	alices, carols := alice.register("phone", s.apns.NewDevice()), carol.register("phone", s.fcm.NewDevice())
	bobs := []*phone{bob.register("iphone", s.apns.NewDevice()), bob.register("android", s.fcm.NewDevice()), bob.register("browser", s.browser())}
	bobGets := func(body string, badge uint64) {
		t.Helper()
		for _, device := range bobs {
			device.expectBadge(body, badge)
		}
	}
	s.everyoneLeaves()

	sent := alice.say("dm", "hello")
	for _, device := range bobs {
		data := protocol.PushedMessage{Workspace: protocol.DefaultWorkspace, RecipientID: "bob", ChannelID: "dm", TS: sent.TS, UserID: "alice", ChannelBadge: 1}
		if got := device.expect("hello"); got != (protocol.Push{Title: "Alice", Body: "hello", Badge: 1, Data: data}) {
			t.Errorf("by %s: %+v", device.Address.Provider, got)
		}
	}
	root := alice.say("group", "to the group")
	bobGets("to the group", 2)
	carols.expectBadge("to the group", 1)
	must(alice.Send(bounded(t), protocol.SendRequest{ChannelID: "group", Text: "a reply", ThreadTS: root.TS}))(t)
	bobGets("a reply", 2)
	if got := carols.expect("a reply"); got.Data.ThreadTS != root.TS {
		t.Errorf("a reply's push is %+v", got)
	}

	// In a channel only mentions are pushed, and only they count.
	alice.say("open", "nobody in particular")
	alice.say("open", "<!here>")
	alice.say("open", "ask <@bob>")
	bobGets("ask @Bob", 4)
	alice.say("open", "<!channel> listen")
	bobGets("@channel listen", 5)
	if got := carols.expect("@channel listen"); got.Title != "Alice in #news" || got.Badge != 3 {
		t.Errorf("carol's push is %+v", got)
	}

	s.admin().want(ok, "PATCH /v1/admin/settings", `{"members_can_mention_everyone":false}`)
	alice.say("open", "<!channel> is plain text now")
	s.admin().want(ok, "PATCH /v1/admin/settings", `{"members_can_mention_everyone":true}`)

	// Carol's push shows that a message has been dealt with.
	bob.want(ok, "GET /v1/channels", "")
	alice.say("group", "while bob is active")
	carols.expect("while bob is active")
	bob.want(ok, "PATCH /v1/channels/open/preferences", `{"muted":true}`)
	bob.want(ok, "PUT /v1/blocks/carol", "")
	s.everyoneLeaves()
	alice.say("open", "<!channel> while muted")
	carols.expect("@channel while muted")
	s.everyoneLeaves()
	carol.say("group", "from one who is blocked")
	alices.expect("from one who is blocked") // her first: she got none of her own
	alice.say("group", "after all that")
	bobGets("after all that", 5)

	bob.want(ok, "PUT /v1/devices/iphone", fmt.Sprintf(`{"provider":"apns","token":%q,"hide_text":true}`, bobs[0].Address.Token))
	s.everyoneLeaves()
	alice.say("dm", "private")
	bobs[0].expect("New message")
	bobs[1].expect("private")
	s.admin().want(ok, "PATCH /v1/admin/settings", `{"push_shows_text":false}`)
	alice.say("dm", "private too")
	bobs[1].expect("New message")
}

func testDeviceHasOneUserAtATime(t *testing.T, s *pushing) {
	alice, bob, carol := s.member("alice"), s.member("bob"), s.member("carol")
	stranger := s.as(protocol.Identity{Workspace: "other", User: "bob"})
	wantDevices := func(u *user, names ...string) {
		t.Helper()
		if got := u.deviceNames(); !slices.Equal(got, names) {
			t.Errorf("%s has the devices %q, want %q", u.id, got, names)
		}
	}
	s.create(protocol.KindGroup, "group", "alice", "bob", "carol")
	shared := s.apns.NewDevice()
	stranger.register("tablet", shared)
	bob.register("tablet", shared)
	wantDevices(stranger)
	tablet := carol.register("ours", shared)
	wantDevices(bob)
	wantDevices(carol, "ours")

	gone := s.browser()
	gone.AnswerWith(func(protocol.Push) pushtest.Answer { return pushtest.Answer{Status: http.StatusGone} })
	bob.register("gone", gone)
	bob.want(ok, "PUT /v1/devices/unknown-to-apple", `{"provider":"apns","token":"abcd"}`)
	bob.want(ok, "PUT /v1/devices/unknown-to-google", `{"provider":"fcm","token":"abcd"}`)
	bobs := bob.register("browser", s.browser())
	s.everyoneLeaves()
	alice.say("group", "one")
	bobs.expect("one")
	if got := tablet.expect("one"); got.Data.RecipientID != "carol" {
		t.Errorf("the tablet got %+v", got)
	}
	eventually(t, "rejected tokens are dropped", func() bool {
		var list protocol.DeviceList
		check(t, protocol.Unmarshal([]byte(bob.want(ok, "GET /v1/devices?background=true", "").body), &list))
		return len(list.Devices) == 1
	})

	// A restart keeps the devices and the VAPID keys, and repeats no push.
	check(t, carol.UnregisterDevice(bounded(t), "ours"))
	s.restart()
	s.everyoneLeaves()
	alice.say("group", "two")
	bobs.expect("two")
	if got := tablet.Received(); len(got) != 1 {
		t.Errorf("the tablet got %+v", got)
	}

	s.admin().want(ok, "POST /v1/admin/users/bob/disable", "")
	s.admin().want(ok, "POST /v1/admin/users/bob/enable", "")
	wantDevices(bob)
	carol.register("ours", shared)
	s.admin().want(ok, "POST /v1/admin/users/carol/revoke", "")
	wantDevices(s.member("carol"))

	for i := range protocol.MaxDevices + 1 {
		alice.register(fmt.Sprint(i), s.fcm.NewDevice())
	}
	if names := alice.deviceNames(); len(names) != protocol.MaxDevices || names[0] != "1" {
		t.Errorf("past the limit, the devices are %q", names)
	}
	elsewhere := *s.browser().Address.Subscription
	elsewhere.Endpoint = "https://127.0.0.2/push"
	for _, address := range []protocol.PushAddress{
		{Provider: "pigeon", Token: "abcd"}, {Provider: protocol.ProviderAPNs, Token: "not hex"}, {Provider: protocol.ProviderWebPush, Subscription: &elsewhere},
	} {
		// Nobody writes to this user, so nothing would be dialled even if one were taken.
		stranger.want(http.StatusBadRequest, "PUT /v1/devices/x", string(must(protocol.Marshal(address))(t)))
	}
}

func testQueuedPushFollowsTheMessage(t *testing.T, s *pushing) {
	alice, bob := s.member("alice"), s.member("bob")
	channels := []string{"group", "left", "read", "brief"}
	for _, id := range channels {
		s.create(protocol.KindGroup, id, "alice", "bob")
	}
	s.backend().want(ok, "PATCH /v1/channels/brief", `{"disappear_after":"1m"}`)
	slow, quick := bob.register("slow", s.browser()), bob.register("quick", s.browser())
	var tried sync.Map
	stalled, release := context.WithCancel(t.Context())
	defer release()
	refuse := func(push protocol.Push) pushtest.Answer {
		tried.Store(push.Body, true)
		<-stalled.Done()
		return pushtest.Answer{Status: http.StatusServiceUnavailable}
	}
	awaitAttempt := func(body string) {
		eventually(t, "the slow device is tried with "+body, func() bool { _, was := tried.Load(body); return was })
	}
	slow.AnswerWith(refuse)
	s.everyoneLeaves()
	// One device's stall holds up no other.
	say := func(channelID, text string) protocol.Sent {
		sent := alice.say(channelID, text)
		quick.expect(text)
		return sent
	}
	retried := say("group", "deleted during its first attempt")
	awaitAttempt("deleted during its first attempt")
	deleted, edited, read := say("group", "deleted"), say("group", "before the edit"), say("read", "read elsewhere")
	say("left", "from before the removal")
	say("brief", "expired")

	alice.want(ok, "DELETE "+messagePath(retried), "")
	alice.want(ok, "DELETE "+messagePath(deleted), "")
	alice.want(ok, "PATCH "+messagePath(edited), `{"text":"after the edit"}`)
	must(bob.SendReceipt(bounded(t), "read", protocol.ReceiptRequest{Seq: read.Seq, Status: protocol.StatusRead}))(t)
	must(s.backend().RemoveMember(bounded(t), "left", "bob"))(t)
	s.stepClock(2 * time.Minute)
	slow.AnswerWith(nil)
	release()
	slow.expect("after the edit")
	must(s.backend().AddMembers(bounded(t), "left", "bob"))(t)
	for _, id := range channels {
		say(id, "the end of "+id)
		slow.expect("the end of " + id)
	}

	// What waits outlives a restart, unless it has grown too old.
	for _, stay := range []time.Duration{2 * time.Hour, time.Minute} {
		slow.AnswerWith(refuse)
		alice.say("group", fmt.Sprint("down for ", stay))
		awaitAttempt(fmt.Sprint("down for ", stay))
		s.stop()
		slow.AnswerWith(nil)
		s.stepClock(stay)
		s.start()
	}
	slow.expect("down for 1m0s")
}
