package e2e

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

var modelSeeds = flag.Int("seeds", 1, "how many runs of the model to make")

func init() {
	features = append(features, feature{name: "StateFromEventsEqualsFetchedState", test: func(_ *testing.T, s *server) {
		for seed := range uint64(*modelSeeds) {
			newModel(s, seed).run()
		}
	}})
}

// model is some users with two devices each, who do things at random.
type model struct {
	*server
	seed     uint64
	random   *rand.Rand
	handsets []*handset
	channels []string
	sent     []sentBy
}

type sentBy struct {
	protocol.MessageRef
	author *user
}

func newModel(s *server, seed uint64) *model {
	m := &model{server: s, seed: seed, random: rand.New(rand.NewPCG(seed, 4))}
	var users []string
	for _, name := range []string{"ann", "bob", "cat", "dan"} {
		u := s.member(fmt.Sprint(name, seed))
		for range 2 {
			p := &handset{user: u, replicas: make(map[string]*replica)}
			p.toggle()
			m.handsets = append(m.handsets, p)
		}
		users = append(users, u.id)
	}
	for i, kind := range []protocol.Kind{protocol.KindDM, protocol.KindGroup, protocol.KindPublic} {
		m.channels = append(m.channels, fmt.Sprint(kind, seed))
		s.create(kind, m.channels[i], users[:min(2+i, 3)]...)
	}
	return m
}

func pick[T any](m *model, from []T) T { return oneOf(m.random, from) }

func (m *model) run() {
	for step := 1; step <= 240; step++ {
		// A random act is often not allowed, and must then be refused for good.
		if refusal := m.act(); refusal != nil && !slices.Contains([]int{http.StatusForbidden, http.StatusNotFound}, protocol.AsError(refusal).Status) {
			m.t.Fatalf("seed %d, step %d: %v", m.seed, step, refusal)
		}
		// A pass runs beside whatever comes next, a crash included.
		if m.random.IntN(25) == 0 {
			m.stepClock(pastColdAfter)
			must(m.admin().StartTieringRun(bounded(m.t)))(m.t)
		}
		if step == 100 || step == 170 {
			m.interrupt()
		}
		if step%80 == 0 {
			m.compare()
		}
	}
	m.stepClock(pastColdAfter)
	m.tierNow()
	m.wantNothingHot()
	m.compare()
	for _, p := range m.handsets {
		p.toggle()
	}
}

func (m *model) wantNothingHot() {
	for _, stored := range must(m.admin().Storage(bounded(m.t)))(m.t).Regions {
		if stored.Hot != (protocol.TierUsage{}) {
			m.t.Fatalf("seed %d: after a pass, %+v is stored", m.seed, stored)
		}
	}
}

func (m *model) text() string {
	return fmt.Sprint(m.random.Uint32(), pick(m, []string{"", " <!channel>", " <@" + pick(m, m.handsets).id + ">", " <@" + pick(m, m.handsets).id + ">"}))
}

func (m *model) act() (err error) {
	ctx, p, channelID := bounded(m.t), pick(m, m.handsets), pick(m, m.channels)
	choice, target := m.random.IntN(26), sentBy{}
	if len(m.sent) == 0 {
		choice = 0
	} else {
		target = pick(m, m.sent[max(0, len(m.sent)-12):])
	}
	send := func(request protocol.SendRequest) error {
		request.Text = m.text()
		sent, err := p.Send(ctx, request)
		if err == nil {
			m.sent = append(m.sent, sentBy{sent.Ref(), p.user})
		}
		return err
	}
	switch choice {
	case 0, 1, 2, 3, 4, 5:
		err = send(protocol.SendRequest{ChannelID: channelID})
	case 6, 7, 8, 9:
		err = send(protocol.SendRequest{ChannelID: target.ChannelID, ThreadTS: target.TS})
	case 10, 11:
		_, err = target.author.Edit(ctx, target.MessageRef, protocol.EditRequest{Text: new(m.text())})
	case 12, 13:
		_, err = target.author.Delete(ctx, target.MessageRef)
	case 14, 15, 16:
		_, err = pick(m, []func(context.Context, protocol.MessageRef, string) (protocol.Sent, error){p.React, p.React, p.Unreact})(ctx, target.MessageRef, pick(m, []string{"👍", "a/b"}))
	case 17:
		_, err = pick(m, []func(context.Context, protocol.MessageRef) (protocol.Sent, error){p.Pin, p.Pin, p.Unpin})(ctx, target.MessageRef)
	case 18, 19:
		_, err = m.backend().AddMembers(ctx, channelID, p.id)
	case 20:
		_, err = p.RemoveMember(ctx, channelID, p.id)
	case 21, 22:
		var c protocol.Channel
		if c, err = p.Channel(ctx, channelID); err == nil {
			_, err = p.SendReceipt(ctx, channelID, protocol.ReceiptRequest{Seq: c.Seq - m.random.Uint64N(min(c.Seq, 6)), Status: protocol.StatusRead})
		}
	default:
		p.toggle()
	}
	return err
}

func (m *model) compare() {
	for _, p := range m.handsets {
		if p.conn == nil {
			p.toggle()
		}
		channels := collect(m.t, p.Channels(bounded(m.t)))
		p.catchUp(channels)
		for _, c := range channels {
			m.compareChannel(p, c)
		}
	}
}

func (m *model) compareChannel(p *handset, c protocol.Channel) {
	r, history := p.replicas[c.ID], p.history(c.ID)
	same := func(what string, built, fetched []protocol.Message) {
		fetched = slices.DeleteFunc(slices.Clone(fetched), func(message protocol.Message) bool { return message.Seq <= r.joined })
		if got, want := must(protocol.Marshal(built))(m.t), must(protocol.Marshal(fetched))(m.t); string(got) != string(want) {
			m.t.Fatalf("seed %d: %s built %s of %s as\n%s\nand fetched\n%s", m.seed, p.id, what, c.ID, got, want)
		}
	}
	same("the history", r.list(0), history)
	var unread, mentions uint64
	var last string
	for _, message := range history {
		if message.ReplyCount > 0 {
			same("a thread", r.list(message.TS), collect(m.t, p.Replies(bounded(m.t), message.Ref())))
		}
		if message.Deleted {
			continue
		}
		if last = message.Text; message.Seq > c.LastReadSeq && message.UserID != p.id {
			if unread++; strings.Contains(message.Text, "<@"+p.id+">") || strings.Contains(message.Text, "<!channel>") {
				mentions++
			}
		}
	}
	if c.UnreadCount != unread || c.MentionCount != mentions || cmp.Or(c.LastMessage, new(protocol.Message)).Text != last {
		m.t.Fatalf("seed %d: %s is listed %+v; a recount gives %d unread, %d mentions and the last text %q", m.seed, p.id, c, unread, mentions, last)
	}
}
