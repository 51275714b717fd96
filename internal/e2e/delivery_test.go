package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func testEveryDeviceGetsEachMessageByteForByte(t *testing.T, s *server) {
	s.create(protocol.KindPrivate, "c", "alice", "bob")
	sender := s.member("alice").dial()
	devices := []*device{s.member("alice").dial(), s.member("bob").dial(), s.member("bob").dial()}
	stranger := s.member("eve").dial()
	sent := []string{" two\nlines\r\n\x00\x1b[2J", `<b>&amp;"\u0041"`, "e\u0301 \u2028 مرحبا \ufffd", strings.Repeat("😀", protocol.MaxTextChars)}
	for i, text := range sent {
		sender.writef(`{"type":"send","id":%d,"channel_id":"c","text":%s,"metadata":{ "n": 1.50 }}`, i, must(protocol.Marshal(text))(t))
		ack := sender.ack()
		if id := decode[protocol.Header](t, ack).ID; id == nil || *id != int64(i) {
			t.Errorf("ack %s, want id %d", ack.line, i)
		}
		for _, d := range append(devices, sender) {
			got := d.expect(protocol.TypeMessage)
			if got.Text != text || got.Seq != ack.Seq || got.TS != ack.TS || got.UserID != "alice" || string(got.Metadata) != `{"n":1.50}` {
				t.Errorf("got %.200s for ack %s", got.line, ack.line)
			}
		}
	}
	stranger.expectNothing("c")
	s.restart()
	s.member("bob").wantHistory("c", sent...)
}

func testDeviceReconnectsInTheMiddleOfABurst(t *testing.T, s *server) {
	for _, transport := range transports {
		t.Run(string(transport), func(t *testing.T) {
			id := string(transport)
			s.create(protocol.KindPrivate, id, "alice", "bob")
			sender := s.member("alice").connect(dunlin.Options{Transport: transport})
			listener := s.member("bob").connect(dunlin.Options{Transport: transport})
			const total, perConnection = 2000, 333
			sent, got := 0, 0
			for got < total {
				// Part of the burst is sent before the reconnection, and part races it.
				for ahead := min(got+perConnection+400, total); sent < ahead; sent++ {
					must(sender.Enqueue(protocol.SendRequest{ChannelID: id, Text: numbered(sent)}))(t)
					if sent == ahead-200 {
						listener.Close()
						listener = s.member("bob").connect(dunlin.Options{Transport: transport, Resume: listener.Position()})
					}
				}
				for event, err := range listener.Events(bounded(t)) {
					check(t, err)
					if event.Text != numbered(got) {
						t.Fatalf("got %q, want %q", event.Text, numbered(got))
					}
					if got++; got%perConnection == 0 || got == total {
						break
					}
				}
			}
		})
	}
}

func testChannelOfTenThousand(t *testing.T, s *server) {
	users := make([]string, 10_000)
	for i := range users {
		users[i] = fmt.Sprintf("u%05d", i)
	}
	s.create(protocol.KindPrivate, "all", users[0])
	var devices []*device
	for i := 0; i < len(users); i += 101 {
		devices = append(devices, s.member(users[i]).dial())
	}
	added := must(s.backend().AddMembers(bounded(t), "all", users...))(t)
	if added.MemberCount != 10_000 || len(added.Members) != 9999 {
		t.Fatalf("%d added, making %d", len(added.Members), added.MemberCount)
	}
	sent := s.member(users[9999]).say("all", "hello <@u05000>")
	for _, d := range devices {
		f := d.expect(protocol.TypeMembersAdded)
		for ; f.Type == protocol.TypeMembersAdded; f = d.next() {
			if f.Count <= protocol.MaxListedUsers || f.UserIDs != nil {
				t.Fatalf("a bulk join was announced as %.200s", f.line)
			}
		}
		if f.Seq != sent.Seq {
			t.Fatalf("got %s, want seq %d", f.line, sent.Seq)
		}
	}
	// In a channel, one member's reading is nobody else's news.
	s.member(users[0]).want(http.StatusOK, "POST /v1/channels/all/receipts", fmt.Sprintf(`{"seq":%d,"status":"read"}`, sent.Seq))
	devices[0].expect(protocol.TypeReceipt)
	devices[1].expectNothing("all")

	s.restart()
	var listed []string
	for _, member := range collect(t, s.member(users[1]).Members(bounded(t), "all")) {
		listed = append(listed, member.UserID)
	}
	if !slices.Equal(listed, users) {
		t.Errorf("%d members listed", len(listed))
	}
	s.member(users[7777]).say("all", "again")
	channels := collect(t, s.member("u05000").Channels(bounded(t)))
	if len(channels) != 1 || channels[0].UnreadCount != 2 || channels[0].MentionCount != 1 || channels[0].MemberCount != 10_000 {
		t.Errorf("channels = %+v", channels)
	}
}

// Sends and changes of members race, so that some share a commit.
func testMemberGetsExactlyTheEventsOfTheirStay(t *testing.T, s *server) {
	s.create(protocol.KindGroup, "g", "alice")
	sender, bob := s.member("alice").connect(dunlin.Options{}), s.member("bob").dial()
	enqueue := func() {
		for i := range 40 {
			must(sender.Enqueue(protocol.SendRequest{ChannelID: "g", Text: numbered(i)}))(t)
		}
	}
	for range 10 {
		enqueue()
		joined := must(s.backend().AddMembers(bounded(t), "g", "bob"))(t)
		if channels := collect(t, s.member("bob").Channels(bounded(t))); len(channels) != 1 {
			t.Fatalf("after joining, bob is in %d channels", len(channels))
		}
		if first := s.member("bob").log("g")[0]; first.Reason != protocol.TruncatedBeforeJoin || first.Seq != joined.Seq-1 {
			t.Fatalf("bob joined at %d, but his log starts with %+v", joined.Seq, first)
		}
		enqueue()
		left := must(s.backend().RemoveMember(bounded(t), "g", "bob"))(t)
		for seq := joined.Seq; seq <= left.Seq; seq++ {
			if f := bob.next(); f.Seq != seq {
				t.Fatalf("in a stay from %d to %d, got %s for %d", joined.Seq, left.Seq, f.line, seq)
			}
		}
		s.member("bob").want(http.StatusNotFound, "GET /v1/channels/g/messages", "")
	}
	check(t, sender.Flush(bounded(t)))
	bob.expectNothing("g")
}

func testAfterKeyRefusesASendOutOfTurn(t *testing.T, s *server) {
	s.create(protocol.KindPrivate, "c", "alice")
	alice := s.member("alice")
	const second = `{"channel_id":"c","text":"second","idempotency_key":"2","after_key":"1"}`
	if got := alice.call("POST /v1/messages", second).problem; got.Code != protocol.CodeOutOfOrder {
		t.Errorf("out of turn: %+v", got)
	}
	alice.want(http.StatusOK, "POST /v1/messages", `{"channel_id":"c","text":"first","idempotency_key":"1"}`)
	s.restart()
	alice.want(http.StatusOK, "POST /v1/messages", second)
	alice.wantHistory("c", "first", "second")
}

func rateLimited(perSecond float64) func(*server) deployment {
	return func(s *server) deployment {
		s.rateLimit = perSecond
		return embed(s)
	}
}

func TestOutboxKeepsOrderThroughTheRateLimit(t *testing.T) {
	s := newServer(t, rateLimited(100))
	s.create(protocol.KindPrivate, "c", "alice")
	conn := s.member("alice").connect(dunlin.Options{})
	var want []string
	for i := range 260 {
		want = append(want, numbered(i))
		must(conn.Enqueue(protocol.SendRequest{ChannelID: "c", Text: want[i]}))(t)
	}
	check(t, conn.Flush(bounded(t)))
	s.backend().wantHistory("c", want...)
}

func TestRateLimitIsPerUser(t *testing.T) {
	s := newServer(t, rateLimited(0.001))
	alice := s.member("alice")
	alice.want(http.StatusOK, "GET /v1/channels", "")
	if got := alice.want(http.StatusTooManyRequests, "GET /v1/channels", ""); !got.problem.Retryable() {
		t.Errorf("no retry_after_ms in %s", got.body)
	}
	d := alice.dial()
	d.writef(`{"type":"sync","id":4}`)
	if refusal := d.expectError(protocol.CodeRateLimited); *refusal.ID != 4 {
		t.Errorf("id = %d", *refusal.ID)
	}
	d.writef(`{"type":"ping"}`)
	d.expect(protocol.TypePong)
	s.member("bob").want(http.StatusOK, "GET /v1/channels", "")
	s.as(protocol.Identity{Workspace: "other", User: "alice"}).want(http.StatusOK, "GET /v1/channels", "")
}
