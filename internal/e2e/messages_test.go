package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	features = append(features,
		feature{name: "WhatIsDeletedOrHiddenIsGivenByNoRoute", test: testWhatIsDeletedOrHiddenIsGivenByNoRoute},
		feature{name: "ThreadsAreFollowedAndRead", test: testThreadsAreFollowedAndRead},
		feature{name: "ChannelsAreManaged", test: testChannelsAreManaged},
		feature{name: "MessagesAreForgottenOrDisappear", test: testMessagesAreForgottenOrDisappear},
	)
}

func routeOf(m protocol.Sent) string {
	return "/v1/channels/" + m.ChannelID + "/messages/" + m.TS.String()
}

func (u *user) reply(root protocol.Sent, text string) protocol.Sent {
	u.t.Helper()
	return must(u.Send(bounded(u.t), protocol.SendRequest{ChannelID: root.ChannelID, ThreadTS: root.TS, Text: text}))(u.t)
}

// wantNowhere asks every route that gives text for all that it has about some messages.
func (u *user) wantNowhere(word string, messages ...protocol.Sent) {
	u.t.Helper()
	id := messages[0].ChannelID
	paths := []string{"/v1/channels", "/v1/public-channels", "/v1/threads"}
	for _, rest := range []string{"", "/messages", "/events", "/pins"} {
		paths = append(paths, "/v1/channels/"+id+rest)
	}
	for _, m := range messages {
		paths = append(paths, routeOf(m), "/v1/channels/"+id+"/threads/"+m.TS.String())
	}
	for _, path := range paths {
		if got := u.call("GET "+path, ""); strings.Contains(got.body, word) || got.status >= http.StatusInternalServerError {
			u.t.Errorf("%s gets %d %s from %s", u.id, got.status, got.body, path)
		}
	}
	for _, cursors := range []map[string]uint64{nil, {id: 0}} {
		events, pages := u.dial().sync(protocol.SyncFrame{Cursors: cursors})
		if got := string(must(protocol.Marshal([]any{events, pages}))(u.t)); strings.Contains(got, word) {
			u.t.Errorf("%s gets %s from a sync", u.id, got)
		}
	}
}

// until returns the next frame of a type, whatever comes before it.
func (d *device) until(kind protocol.FrameType) frame {
	d.t.Helper()
	for {
		if f := d.next(); f.Type == kind {
			return f
		}
	}
}

func testWhatIsDeletedOrHiddenIsGivenByNoRoute(t *testing.T, s *server) {
	alice, bob, carol := s.member("alice"), s.member("bob"), s.member("carol")
	s.create(protocol.KindGroup, "g", "alice", "bob")
	early, edited, root := alice.say("g", "early"), alice.say("g", "typo"), alice.say("g", "secret root")
	reply := bob.reply(root, "secret reply")
	bob.reply(root, "stays")
	last := alice.say("g", "secret last")

	d := alice.dial()
	for _, frame := range []string{
		fmt.Sprintf(`"edit","ts":"%s","text":"fixed"`, edited.TS), fmt.Sprintf(`"edit","ts":"%s","text":"secret again"`, last.TS),
		fmt.Sprintf(`"pin","ts":"%s"`, root.TS), fmt.Sprintf(`"react","ts":"%s","emoji":"secret"`, root.TS),
		fmt.Sprintf(`"delete","ts":"%s"`, root.TS), fmt.Sprintf(`"delete","ts":"%s"`, last.TS),
	} {
		d.writef(`{"type":%s,"channel_id":"g"}`, frame)
		d.ack()
	}
	alice.want(http.StatusForbidden, "DELETE "+routeOf(reply), "")
	s.backend().want(http.StatusForbidden, "PATCH "+routeOf(reply), `{"text":"forged"}`)
	s.backend().want(http.StatusOK, "DELETE "+routeOf(reply), "")
	alice.want(http.StatusOK, "DELETE "+routeOf(last), "")
	alice.want(http.StatusNotFound, "PATCH "+routeOf(last), `{"text":"back"}`)
	bob.want(http.StatusNotFound, "PUT "+routeOf(last)+"/reactions/x", "")

	// A newcomer to a group hears that an earlier message changed, but not to what.
	must(s.backend().AddMembers(bounded(t), "g", "carol"))(t)
	newcomer := carol.dial()
	alice.want(http.StatusOK, "PATCH "+routeOf(early), `{"text":"early still"}`)
	for f := newcomer.next(); f.Type != protocol.TypeStub; f = newcomer.next() {
		if f.Type != protocol.TypeMembersAdded {
			t.Fatalf("the newcomer got %s", f.line)
		}
	}
	carol.want(http.StatusNotFound, "PUT "+routeOf(early)+"/pin", "")

	all := []protocol.Sent{early, edited, root, reply, last}
	for range 2 {
		bob.wantHistory("g", "early still", "fixed", "")
		for _, u := range []*user{bob, s.backend()} {
			u.wantNowhere("secret", all...)
			u.wantNowhere("typo", edited)
		}
		carol.wantNowhere("early", early)
		s.interrupt()
	}
	must(s.backend().RemoveMember(bounded(t), "g", "bob"))(t)
	bob.wantNowhere("stays", all...)
}

func testThreadsAreFollowedAndRead(t *testing.T, s *server) {
	alice, bob, carol := s.member("alice"), s.member("bob"), s.member("carol")
	s.create(protocol.KindPublic, "p", "alice", "bob", "carol")
	s.create(protocol.KindPrivate, "q", "alice", "bob")
	root, other := alice.say("p", "root"), alice.say("q", "other")
	wantThreads := func(u *user, want string) {
		t.Helper()
		got := ""
		for _, thread := range collect(t, u.Threads(bounded(t))) {
			got += fmt.Sprintf("%s %d/%d ", thread.Root.Text, thread.UnreadCount, thread.Root.ReplyCount)
		}
		if got != want {
			t.Errorf("%s follows %q, want %q", u.id, got, want)
		}
	}
	first := bob.reply(root, "one")
	second := bob.reply(first, "two <@carol>")
	bob.reply(root, "three")
	bob.reply(other, "elsewhere")
	wantThreads(alice, "other 1/1 root 3/3 ")
	wantThreads(bob, "other 0/1 root 0/3 ")
	wantThreads(carol, "root 2/3 ")
	if c := must(carol.Channel(bounded(t), "p"))(t); c.UnreadCount != 1 || c.MentionCount != 0 || c.LastMessage.Text != "root" {
		t.Errorf("replies changed the channel to %+v", c)
	}

	laptop := alice.dial()
	must(alice.UpdateThread(bounded(t), root.Ref(), protocol.ThreadUpdate{ReadSeq: first.Seq}))(t)
	if notice := decode[protocol.ThreadStateNotice](t, laptop.until(protocol.TypeThreadState)); notice.LastReadSeq != first.Seq || notice.ThreadTS != root.TS {
		t.Errorf("her other device was told %+v", notice)
	}
	must(bob.Delete(bounded(t), second.Ref()))(t)
	must(alice.UpdateThread(bounded(t), other.Ref(), protocol.ThreadUpdate{Following: new(false)}))(t)
	bob.reply(other, "unheard")
	s.interrupt()
	wantThreads(alice, "root 1/2 ")
	alice.want(http.StatusNotFound, "POST /v1/messages", `{"channel_id":"p","text":"x","thread_ts":"1.000001"}`)
}

func channelIDs(channels []protocol.Channel) (ids string) {
	for _, c := range channels {
		ids += c.ID + " "
	}
	return ids
}

func testChannelsAreManaged(t *testing.T, s *server) {
	alice, bob, backend, ctx := s.member("alice"), s.member("bob"), s.backend(), bounded(t)
	for _, id := range []string{"a", "b", "c"} {
		s.create(protocol.KindPublic, id, "alice")
	}
	s.create(protocol.KindPrivate, "hidden", "alice")
	must(backend.UpdateChannel(ctx, "b", protocol.UpdateChannelRequest{Name: new("Élan Vital"), Topic: new("life"), HidesEarlierHistory: new(true)}))(t)
	page := bob.want(http.StatusOK, "GET /v1/public-channels?limit=2", "")
	if all, found := collect(t, bob.PublicChannels(ctx, "")), collect(t, bob.PublicChannels(ctx, "éLAN")); channelIDs(all) != "a b c " || channelIDs(found) != "b " || found[0].Topic != "life" || !strings.Contains(page.body, `"has_more":true`) {
		t.Errorf("browsing gave %v, %v and %s", all, found, page.body)
	}
	alice.say("b", "before")
	must(bob.AddMembers(ctx, "b", "bob"))(t)
	bob.wantHistory("b")

	// Owners, archiving and deleting.
	group := must(alice.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindGroup, Members: []string{"bob", "carol"}}))(t).ID
	path, said := "/v1/channels/"+group, alice.say(group, "doomed")
	bob.want(http.StatusForbidden, "PATCH "+path+"/members/bob", `{"owner":true}`)
	bob.want(http.StatusForbidden, "DELETE "+path, "")
	alice.want(http.StatusConflict, "PATCH "+path+"/members/alice", `{"owner":false}`)
	must(alice.RemoveMember(ctx, group, "alice"))(t)
	must(bob.SetOwner(ctx, group, "carol", true))(t)
	must(s.member("carol").UpdateChannel(ctx, group, protocol.UpdateChannelRequest{Archived: new(true)}))(t)
	for request, body := range map[string]string{
		"POST /v1/messages": `{"channel_id":"` + group + `","text":"x"}`, "PUT " + routeOf(said) + "/reactions/x": "",
		"PATCH " + path: `{"name":"x"}`, "POST " + path + "/members": `{"user_ids":["dan"]}`,
	} {
		if got := bob.want(http.StatusConflict, request, body); got.problem.Code != protocol.CodeArchived {
			t.Errorf("%s in an archived channel gave %s", request, got.body)
		}
	}
	bob.wantHistory(group, "doomed")
	d := bob.dial()
	must(bob.DeleteChannel(ctx, group))(t)
	d.until(protocol.TypeChannelDeleted)
	bob.wantNowhere("doomed", said)
	backend.wantNowhere("doomed", said)
	must(backend.DeleteChannel(ctx, "c"))(t)
	backend.want(http.StatusConflict, "POST /v1/channels", `{"kind":"public","id":"c"}`)
	if got := channelIDs(collect(t, bob.PublicChannels(ctx, ""))); got != "a b " {
		t.Errorf("after a deletion, browsing gave %s", got)
	}

	// A DM is hidden and never left, and each user's preferences are their own.
	dm := must(alice.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"bob"}}))(t).ID
	hello := alice.say(dm, "hello")
	bob.want(http.StatusForbidden, "DELETE /v1/channels/"+dm+"/members/bob", "")
	must(bob.SetPreferences(ctx, dm, protocol.PreferencesUpdate{Hidden: new(true), Muted: new(true), MutedUntil: protocol.TSOf(time.Now().Add(time.Minute)), MarkedUnread: new(true)}))(t)
	if notice := decode[protocol.PreferencesNotice](t, d.until(protocol.TypePreferences)); !notice.Hidden || !notice.Muted || !notice.MarkedUnread {
		t.Errorf("his device was told %+v", notice)
	}
	if listed, all := channelIDs(collect(t, bob.Channels(ctx))), channelIDs(collect(t, bob.ChannelsWithHidden(ctx))); listed != "b " || all != dm+" b " {
		t.Errorf("with a hidden DM he lists %s, and in all %s", listed, all)
	}
	if _, pages := bob.dial().sync(protocol.SyncFrame{Cursors: map[string]uint64{dm: hello.Seq}}); len(pages[0].Preferences) != 1 || must(alice.Channel(ctx, dm))(t).Muted {
		t.Errorf("a sync gave %+v, or the other user is muted", pages[0].Preferences)
	}
	typist := alice.dial()
	typist.writef(`{"type":"typing","id":1,"channel_id":%q}`, dm)
	if typing := decode[protocol.TypingFrame](t, d.until(protocol.TypeTyping)); typing.UserID != "alice" || typist.next().Type != protocol.TypeAck {
		t.Errorf("typing came as %+v, or came back", typing)
	}
	check(t, bob.Typing(ctx, dm, hello.TS))
	if typing := decode[protocol.TypingFrame](t, typist.until(protocol.TypeTyping)); typing.UserID != "bob" || typing.ThreadTS != hello.TS {
		t.Errorf("typing over REST came as %+v", typing)
	}
	again := alice.say(dm, "again")
	must(bob.SendReceipt(ctx, dm, protocol.ReceiptRequest{Seq: again.Seq, Status: protocol.StatusRead}))(t)
	s.stepClock(2 * time.Minute)
	if got := must(bob.Channel(ctx, dm))(t).Preferences; got != (protocol.Preferences{}) {
		t.Errorf("after a message, a receipt and the end of muting, his preferences are %+v", got)
	}
}

func testMessagesAreForgottenOrDisappear(t *testing.T, s *server) {
	alice, bob, ctx := s.member("alice"), s.member("bob"), bounded(t)
	dm := must(alice.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"bob"}, Temporary: true}))(t).ID
	connect := func(u *user, device string) *dunlin.Conn {
		conn := u.connect(dunlin.Options{Transport: dunlin.WebSocket, Device: device})
		check(t, conn.WaitReady(ctx))
		return conn
	}
	hers, phone, tablet := connect(alice, "phone"), connect(bob, "phone"), connect(bob, "tablet")
	first := must(hers.Send(ctx, protocol.SendRequest{ChannelID: dm, Text: "first"}))(t)
	second := must(hers.Send(ctx, protocol.SendRequest{ChannelID: dm, Text: "second"}))(t)
	check(t, errors.Join(phone.MarkDelivered(dm, second.Seq), phone.Flush(ctx), tablet.MarkDelivered(dm, first.Seq), tablet.Flush(ctx)))
	eventually(t, "what every device has is forgotten", func() bool { return len(bob.history(dm)) < 2 })
	bob.wantHistory(dm, "second")
	bob.wantNowhere("first", first)
	must(bob.SendReceipt(ctx, dm, protocol.ReceiptRequest{Seq: first.Seq, Status: protocol.StatusRead}))(t)

	s.create(protocol.KindGroup, "g", "alice", "bob")
	lasting := alice.say("g", "lasting")
	s.backend().want(http.StatusOK, "PATCH /v1/channels/g", `{"disappear_after":"1h"}`)
	root := alice.say("g", "fleeting <@bob>")
	alice.want(http.StatusConflict, "PATCH "+routeOf(lasting), `{"text":"x"}`)
	s.stepClock(30 * time.Minute)
	alice.reply(root, "outlives its root")
	if got := must(bob.Message(ctx, root.Ref()))(t).ExpiresTS; got.Time().Sub(root.TS.Time()) != time.Hour {
		t.Errorf("a message at %s expires at %s", root.TS, got)
	}
	s.stepClock(31 * time.Minute)
	bob.wantNowhere("fleeting", root)
	c, replies, log := must(bob.Channel(ctx, "g"))(t), collect(t, bob.Replies(ctx, root.Ref())), bob.log("g")
	if c.UnreadCount != 1 || c.MentionCount != 0 || c.LastMessage.Text != "lasting" || len(replies) != 1 || log[3].Reason != protocol.TruncatedExpired {
		t.Errorf("after the root expired, the channel is %+v with the replies %v and the log %v", c, replies, log)
	}

	// What a device never got goes after 30 days, and then all of it is destroyed.
	bob.wantHistory(dm, "second")
	s.stepClock(protocol.TemporaryLifetime)
	bob.wantHistory(dm)
	eventually(t, "the store has only what lasts", func() bool {
		s.stepClock(time.Minute)
		return s.storedEvents(dm) == 1 && s.storedEvents("g") == 3
	})
	bob.wantHistory("g", "lasting")
}

// storedEvents counts those of a channel's first bucket, in every region.
func (s *server) storedEvents(channelID string) (count int) {
	for _, region := range s.stores {
		all := store.Range{From: 1, Through: 1000, Limit: 1000, MaxBytes: 1 << 20}
		count += len(must(region.Events(s.t.Context(), store.ChannelID{Workspace: protocol.DefaultWorkspace, ID: channelID}, 1, all))(s.t))
	}
	return count
}
