package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func testHistoryPagesAcrossBucketsAndTheTail(t *testing.T, s *server) {
	s.create(protocol.KindPrivate, "c", "alice")
	alice := s.member("alice")
	for bucket := range 5 {
		s.stepClock(8 * 24 * time.Hour)
		must(s.backend().AddMembers(bounded(t), "c", fmt.Sprint("u", bucket)))(t)
		if bucket != 2 { // which leaves one bucket with no message
			alice.burst("c", 12, func(i int) string { return numbered(bucket*100 + i) })
		}
	}
	var all []protocol.Message
	for _, event := range alice.log("c") {
		if event.Type == protocol.TypeMessage {
			all = append(all, event.Message)
		}
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 40 {
		from := random.IntN(len(all))
		to := from + random.IntN(len(all)-from)
		query := dunlin.MessageQuery{Page: dunlin.Page{Limit: 1 + random.IntN(20)}, Oldest: all[from].TS, Latest: all[to].TS, Inclusive: random.IntN(2) == 0}
		want := all[from : to+1]
		if !query.Inclusive {
			want = all[min(from+1, to):to]
		}
		got := collect(t, alice.Messages(bounded(t), "c", query))
		if slices.Reverse(got); !slices.Equal(texts(got), texts(want)) {
			t.Fatalf("%+v gave %q, want %q", query, texts(got), texts(want))
		}
	}
	if page := must(alice.MessagePage(bounded(t), "c", dunlin.MessageQuery{Page: dunlin.Page{Limit: 48}}))(t); len(page.Messages) != 48 || page.HasMore {
		t.Errorf("a page of exactly all 48 has %d, has_more %v", len(page.Messages), page.HasMore)
	}
}

func testPageOfLargeMessagesEndsEarly(t *testing.T, s *server) {
	s.create(protocol.KindPrivate, "c", "alice")
	alice := s.member("alice")
	text := strings.Repeat("\x01", protocol.MaxTextChars)
	count := protocol.MaxPageBytes/(len(text)*len(`\u0001`)) + 3
	for range count {
		alice.say("c", text)
	}
	page := must(alice.MessagePage(bounded(t), "c", dunlin.MessageQuery{}))(t)
	rest := must(alice.MessagePage(bounded(t), "c", dunlin.MessageQuery{Page: dunlin.Page{Cursor: page.NextCursor}}))(t)
	if !page.HasMore || rest.HasMore || len(page.Messages)+len(rest.Messages) != count {
		t.Errorf("%d messages came as pages of %d and %d", count, len(page.Messages), len(rest.Messages))
	}
}

// After each random step, every badge must equal a recount from the log.
func testBadgesEqualARecount(t *testing.T, s *server) {
	random := rand.New(rand.NewPCG(5, 6))
	users, channels := []string{"alice", "bob", "carol"}, []string{"group", "private"}
	type seat struct{ channel, user string }
	read := make(map[seat]uint64) // holds the members
	for _, id := range channels {
		s.create(protocol.Kind(id), id)
	}
	for step := range 250 {
		at := seat{channels[random.IntN(len(channels))], users[random.IntN(len(users))]}
		u := s.member(at.user)
		cursor, isMember := read[at]
		switch roll := random.IntN(40); {
		case !isMember:
			read[at] = must(s.backend().AddMembers(bounded(t), at.channel, at.user))(t).Seq
		case roll == 0:
			s.interrupt()
		case roll < 3:
			must(u.RemoveMember(bounded(t), at.channel, at.user))(t)
			delete(read, at)
		case roll < 20:
			head := must(u.Channel(bounded(t), at.channel))(t).Seq
			seq := head - random.Uint64N(min(head, 5))
			must(u.SendReceipt(bounded(t), at.channel, protocol.ReceiptRequest{Seq: seq, Status: protocol.StatusRead}))(t)
			read[at] = max(cursor, seq)
		default:
			read[at] = u.say(at.channel, fmt.Sprintf("<@%s> <@%s>", users[random.IntN(3)], users[random.IntN(3)])).Seq
		}

		observer := users[step%len(users)]
		listed := collect(t, s.member(observer).Channels(bounded(t)))
		for _, id := range channels {
			cursor, isMember := read[seat{id, observer}]
			i := slices.IndexFunc(listed, func(c protocol.Channel) bool { return c.ID == id })
			if isMember != (i >= 0) {
				t.Fatalf("step %d: %s is a member of %s: %v, but lists %+v", step, observer, id, isMember, listed)
			}
			if !isMember {
				continue
			}
			if got, want := badgeOf(listed[i]), recount(s.member(observer).log(id), observer, cursor); got != want {
				t.Fatalf("step %d: %s has %+v in %s, want %+v", step, observer, got, id, want)
			}
		}
	}
}

type badge struct {
	unread, mentions, lastMessage uint64
	lastRead                      protocol.TS
}

func badgeOf(c protocol.Channel) badge {
	b := badge{unread: c.UnreadCount, mentions: c.MentionCount, lastRead: c.LastReadTS}
	if c.LastMessage != nil {
		b.lastMessage = c.LastMessage.Seq
	}
	return b
}

func recount(log []protocol.Event, user string, cursor uint64) (b badge) {
	for _, event := range log {
		if event.Seq == cursor {
			b.lastRead = event.TS
		}
		if event.Type != protocol.TypeMessage {
			continue
		}
		b.lastMessage = event.Seq
		if event.Seq > cursor && event.UserID != user {
			b.unread++
			if strings.Contains(event.Text, "<@"+user+">") {
				b.mentions++
			}
		}
	}
	return b
}
