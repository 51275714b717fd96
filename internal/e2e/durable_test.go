package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

var transports = []dunlin.Transport{dunlin.WebSocket, dunlin.WebTransport}

func TestAcknowledgedMessagesSurviveLossOfPower(t *testing.T) {
	s := newEmbedded(t)
	const rounds, perRound = 4, 150
	type stream struct {
		channel          string
		sender, listener *dunlin.Conn
		pending          []*dunlin.Pending
	}
	var streams []*stream
	for i, transport := range transports {
		id := fmt.Sprint("c", i)
		s.create(protocol.KindPrivate, id, "alice", id)
		options := dunlin.Options{Transport: transport, Patience: time.Second}
		streams = append(streams, &stream{channel: id, sender: s.member("alice").connect(options), listener: s.member(id).connect(options)})
	}
	var want []string
	random := rand.New(rand.NewPCG(1, 2))
	for round := range rounds {
		for range perRound {
			text := numbered(len(want))
			want = append(want, text)
			for _, st := range streams {
				st.pending = append(st.pending, must(st.sender.Enqueue(protocol.SendRequest{ChannelID: st.channel, Text: text}))(t))
			}
		}
		for _, st := range streams {
			must(st.pending[round*perRound+random.IntN(perRound)].Wait(bounded(t)))(t)
		}
		s.crash(vfs.CrashCloneCfg{UnsyncedDataPercent: round % 2 * 50, RNG: random})
	}
	for _, st := range streams {
		check(t, st.sender.Flush(bounded(t)))
		s.member("alice").wantHistory(st.channel, want...)
		log := s.member("alice").log(st.channel)[1:]
		next := 0
		for event, err := range st.listener.Events(bounded(t)) {
			check(t, err)
			acked := must(st.pending[next].Wait(bounded(t)))(t)
			if stored := log[next]; event.Text != stored.Text || event.TS != stored.TS || acked.Seq != stored.Seq || acked.TS != stored.TS {
				t.Fatalf("stored %+v, but acknowledged %+v and delivered %+v", stored, acked, event)
			}
			if next++; next == len(want) {
				break
			}
		}
	}
}

func TestEveryKindOfWriteSurvivesLossOfPower(t *testing.T) {
	s := newEmbedded(t)
	alice, admin := s.member("alice"), s.admin()
	group := must(alice.CreateChannel(bounded(t), protocol.CreateChannelRequest{Kind: protocol.KindGroup, Members: []string{"bob"}}))(t)
	path := "/v1/channels/" + group.ID
	snapshot := func() string {
		return alice.call("GET /v1/channels", "").body + alice.call("GET "+path+"/members", "").body + admin.call("GET /v1/admin/settings", "").body
	}
	for _, write := range []struct {
		by            *user
		request, body string
	}{
		{s.member("bob"), "POST /v1/messages", `{"channel_id":"` + group.ID + `","text":"hi <@alice>"}`},
		{alice, "POST " + path + "/receipts", `{"seq":2,"status":"read"}`},
		{alice, "POST " + path + "/members", `{"user_ids":["carol"]}`},
		{alice, "DELETE " + path + "/members/bob", ""},
		{alice, "PATCH " + path, `{"name":"Renamed"}`},
		{admin, "PATCH /v1/admin/settings", `{"members_can_post":false}`},
	} {
		before := snapshot()
		write.by.want(http.StatusOK, write.request, write.body)
		after := snapshot()
		s.crash(vfs.CrashCloneCfg{})
		if recovered := snapshot(); before == after || recovered != after {
			t.Errorf("%s\nbefore:    %s\nafter:     %s\nrecovered: %s", write.request, before, after, recovered)
		}
	}
}

func testRetriedSendGivesTheSameMessage(t *testing.T, s *server) {
	s.create(protocol.KindPrivate, "a", "alice", "bob")
	s.create(protocol.KindPrivate, "b", "alice")
	send := func(who, channelID, text string) protocol.Sent {
		return must(s.member(who).Send(bounded(t), protocol.SendRequest{ChannelID: channelID, Text: text, IdempotencyKey: "k"}))(t)
	}
	first := send("alice", "a", "first")
	for _, between := range []struct {
		name string
		do   func()
	}{
		{"at once", func() {}},
		{"after a crash", s.interrupt},
		{"after a restart", s.restart},
		{"nearly a day later", func() { s.stepClock(protocol.KeyLifetime - time.Minute) }},
		{"and after another restart", s.restart},
		{"after the clock steps back", func() { s.stepClock(-5 * protocol.KeyLifetime); s.restart() }},
	} {
		between.do()
		if again := send("alice", "a", between.name); again != first {
			t.Errorf("%s: %+v, want %+v", between.name, again, first)
		}
	}
	d := s.member("alice").dial()
	d.writef(`{"type":"send","id":1,"channel_id":"a","text":"by socket","idempotency_key":"k"}`)
	if ack := d.ack(); ack.Seq != first.Seq || ack.TS != first.TS {
		t.Errorf("by socket: %s, want %+v", ack.line, first)
	}
	d.expectNothing("a")

	send("bob", "a", "another user")
	send("alice", "b", "another channel")
	s.member("alice").wantHistory("a", "first", "another user")
	s.member("alice").wantHistory("b", "another channel")
}

func testClockSteppingBackKeepsOrder(t *testing.T, s *server) {
	s.create(protocol.KindPrivate, "c", "alice")
	alice := s.member("alice")
	alice.say("c", "now")
	s.stepClock(-time.Hour)
	alice.say("c", "an hour ago")
	s.stepClock(-time.Hour)
	s.interrupt()
	alice.say("c", "two hours ago")
	s.stepClock(3 * time.Hour)
	last := alice.say("c", "in an hour")

	alice.wantHistory("c", "now", "an hour ago", "two hours ago", "in an hour")
	if events := alice.log("c"); len(events) != 5 || !last.TS.Time().After(time.Now()) {
		t.Errorf("%d events, the last at %v", len(events), last.TS.Time())
	}
}

func (s *embedded) failDisk(err error, kinds ...errorfs.OpKind) {
	s.fault.Store(new(errorfs.InjectorFunc(func(op errorfs.Op) error {
		if slices.Contains(kinds, op.Kind) {
			return err
		}
		return nil
	})))
}

const sendDoomed = `{"channel_id":"c","text":"doomed","idempotency_key":"doomed"}`

// wantRefusing checks that sends are refused while channels not written to can be read.
func (s *server) wantRefusing(code protocol.Code) {
	s.t.Helper()
	alice := s.member("alice")
	for _, body := range []string{sendDoomed, strings.Replace(sendDoomed, `"c"`, `"quiet"`, 1)} {
		if got := alice.call("POST /v1/messages", body).problem; got.Code != code || !got.Retryable() {
			s.t.Errorf("a send gave %+v, want a retryable %s", got, code)
		}
	}
	if got := alice.call("GET /readyz", ""); got.status < http.StatusInternalServerError {
		s.t.Errorf("/readyz = %d", got.status)
	}
	alice.wantHistory("quiet", "kept")
}

func newServerWithMessages(t *testing.T) *embedded {
	s := newEmbedded(t)
	for _, id := range []string{"c", "quiet"} {
		s.create(protocol.KindPrivate, id, "alice")
		s.member("alice").say(id, "kept")
	}
	return s
}

func TestNearlyFullDiskRefusesSends(t *testing.T) {
	s := newServerWithMessages(t)
	s.disk.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 100 << 30, AvailBytes: 100 << 20})
	s.wantRefusing(protocol.CodeStorageFull)
	s.disk.TestingSetDiskUsage(vfs.DiskUsage{TotalBytes: 100 << 30, AvailBytes: 1 << 30})
	s.member("alice").say("c", "room again")
	s.member("alice").wantHistory("c", "kept", "room again")
}

func TestFullDiskRefusesSendsUntilThereIsRoom(t *testing.T) {
	s := newServerWithMessages(t)
	s.failDisk(syscall.ENOSPC, errorfs.OpFileWrite, errorfs.OpCreate)
	s.wantRefusing(protocol.CodeStorageFull)
	s.fault.Store(nil)
	must(s.member("alice").Send(bounded(t), protocol.SendRequest{ChannelID: "c", Text: "doomed", IdempotencyKey: "doomed"}))(t)
	s.crash(vfs.CrashCloneCfg{})
	s.member("alice").wantHistory("c", "kept", "doomed")
}

func TestFailedSyncIsNeverAcknowledged(t *testing.T) {
	s := newServerWithMessages(t)
	listener := s.member("alice").dial()
	s.failDisk(syscall.EIO, errorfs.OpFileSync, errorfs.OpFileSyncData)
	s.wantRefusing(protocol.CodeUnavailable)
	// A sync that works after one that failed proves nothing about the first.
	s.failDisk(nil)
	s.wantRefusing(protocol.CodeUnavailable)
	listener.expectNothing("quiet")

	s.crash(vfs.CrashCloneCfg{})
	s.member("alice").say("c", "after the repair")
	s.member("alice").wantHistory("c", "kept", "after the repair")
}
