package chat

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/history"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const aDay = 24 * time.Hour

// cool moves some of the log, and wants a view from before to read the same afterwards.
func (m *model) cool() {
	view := m.view()
	before := m.readThrough(view)
	m.move(pick(m, []uint64{view.Head.Seq, 1 + m.random.Uint64N(view.Head.Seq)}))
	if m.random.IntN(2) == 0 {
		m.rewrite(1 + m.random.IntN(3))
	}
	if after := m.readThrough(view); !slices.Equal(before, after) {
		m.t.Fatalf("a view read the seqs\n%d\nand after a move\n%d", before, after)
	}
}

// readThrough reads in each way that meets a bucket.
func (m *model) readThrough(view *channel.View) (seqs []uint64) {
	ctx, h := m.t.Context(), m.History(view)
	for _, event := range slices.Concat(m.stored(view, 0, view.Head.Seq), must(h.Messages(ctx, &store.Range{Through: view.Head.Seq, Limit: math.MaxInt32, MaxBytes: math.MaxInt}))(m.t)) {
		seqs = append(seqs, event.Seq)
	}
	for i := 0; i < len(m.posts); i += 1 + len(m.posts)/20 {
		if p := m.posts[i]; !p.expired() {
			seq, _, err := h.SeqAt(ctx, int64(p.TS))
			if check(m.t, err); seq != p.Seq {
				m.t.Fatalf("the ts of seq %d was found at %d", p.Seq, seq)
			}
		}
	}
	return seqs
}

func (m *model) retain() {
	m.view()
	for _, p := range m.posts {
		p.hidden = p.expired()
	}
	deleteAfter := pick(m, []time.Duration{0, 20 * time.Second, 2 * time.Minute, 9 * aDay, 17 * aDay})
	m.deleteAfter, m.keepAtLeast = deleteAfter, pick(m, []time.Duration{0, 0, deleteAfter, deleteAfter / 2})
	m.govern(func(p *policy.Policy) {
		p.Workspace = protocol.Retention{DeleteAfter: new(protocol.Duration(m.deleteAfter)), KeepAtLeast: new(protocol.Duration(m.keepAtLeast))}
	})
}

// hold places a hold, and notes what it finds to keep.
func (m *model) hold() {
	first, last := m.target(), m.target()
	if first == nil {
		return
	}
	hold := protocol.Hold{Matter: fmt.Sprint("matter ", m.random.Uint32())}
	hold.Scope = pick(m, []protocol.Scope{{All: true}, {Channels: []string{modelChannel}}, {Users: []string{"ann"}}, {Users: []string{"dan"}}, {Users: []string{"eve"}}})
	hold.From, hold.To = pick(m, []protocol.TS{0, min(first.TS, last.TS)}), pick(m, []protocol.TS{0, max(first.TS, last.TS), max(first.TS, last.TS)})
	m.holds = append(slices.Clip(m.holds), hold)
	m.govern(func(p *policy.Policy) { p.Holds = m.holds })
	m.checkKept(false)
}

func (m *model) release() {
	if len(m.holds) > 0 {
		m.holds = m.holds[1:]
		m.govern(func(p *policy.Policy) { p.Holds = m.holds })
	}
}

func (m *model) hurry() {
	check(m.t, m.SweepNow(m.t.Context(), []store.ChannelID{m.view().ID}))
}

// checkKept wants each revision to last while it is held, kept or live, and never to come
// back. Once things have settled, it wants no other left.
func (m *model) checkKept(settled bool) {
	view, now := m.view(), protocol.TSOf(m.now())
	stored := make(map[string]bool)
	for _, event := range m.stored(view, 0, view.Head.Seq) {
		stored[event.Text] = true
	}
	for _, p := range m.posts {
		for _, r := range p.revisions {
			kept := !p.expired() || m.held(p.TS) || m.held(r.ts) || r.ts+protocol.TS(m.keepAtLeast.Microseconds()) > now
			switch {
			case r.gone && stored[r.text]:
				m.t.Fatalf("%q came back", r.text)
			case !r.gone && !stored[r.text] && kept && r.keptBefore:
				m.t.Fatalf("%q was destroyed; holds: %+v", r.text, m.holds)
			case settled && stored[r.text] && !kept && (r.ts == p.TS || (len(m.holds) == 0 && !r.everKept)):
				m.t.Fatalf("%q, of seq %d, is still stored; marks: %v", r.text, p.Seq, view.Marks)
			}
			r.gone, r.keptBefore, r.everKept = !stored[r.text], kept, r.everKept || (kept && p.expired())
		}
	}
}

// checkTiers wants the counts, the index by age and the files to agree with the log.
func (m *model) checkTiers() {
	m.rewrite(1)
	check(m.t, m.shards.Flush(m.t.Context(), 0))
	view, want := m.view(), new(store.Usage)
	for _, event := range m.stored(view, 0, view.Head.Seq) {
		if event.Seq > view.Marks.ColdThrough() {
			want.CountHot(event, 1)
		} else if want.ColdBytes++; event.IsPost() {
			want.ColdMessages++
		}
	}
	var inFiles int64
	for _, events := range m.files.files.Range {
		inFiles += int64(len(events.([]*store.Event)))
	}
	got := m.shards.Usage(0, "w")
	if want.BackdatedAt, want.Destructions = got.BackdatedAt, got.Destructions; string(store.Encode(got)) != string(store.Encode(want)) || inFiles != want.ColdBytes {
		m.t.Fatalf("the usage is %v, and files hold %d events; a recount gives %v", got, inFiles, want)
	}
	for _, age := range []store.Age{store.AgeCold, store.AgeHorizon} {
		filed := must(history.AgedChannels(m.t.Context(), m.disk, age.Index(0, "w", view.Info.Kind), "", math.MaxInt64-1, 9))(m.t)
		if next := view.Frontier(age).NextTs; (next != 0 || len(filed) > 0) && !slices.Equal(filed, []history.Aged{{ID: modelChannel, NextTS: next}}) {
			m.t.Fatalf("index %c has %v, for a frontier before %d", age, filed, next)
		}
	}
}

func TestChatCarriesOnWhileColdFilesCannotBeRead(t *testing.T) {
	withRig(t, func(r *rig) {
		t, ctx := r.t, r.t.Context()
		r.create(protocol.CreateChannelRequest{Kind: protocol.KindPrivate})
		send := func(text string) *protocol.Sent {
			defer r.pass(time.Hour)
			return must(r.Send(ctx, as("ann"), &protocol.SendRequest{ChannelID: modelChannel, Text: text}))(t)
		}
		expiring, cold := send("expiring"), send("cold")
		r.move(cold.Seq)
		hot := send("hot")
		r.restart()
		r.files.down.Store(true)

		needsCold, needsHot := shard.NewWaiter(), shard.NewWaiter()
		check(t, r.StartReact(as("ann"), hot.Ref(), "+1", false, needsHot))
		check(t, r.StartReact(as("ann"), expiring.Ref(), "+1", false, needsCold))
		must(needsHot.Wait(ctx))(t)
		if _, err := needsCold.Wait(ctx); !protocol.HasCode(err, protocol.CodeColdUnavailable) {
			t.Errorf("reacting to a cold message gave %v", err)
		}
		send("new")

		r.govern(func(p *policy.Policy) { p.Workspace.DeleteAfter = new(protocol.Duration(210 * time.Minute)) })
		if page := must(r.Messages(ctx, as("bob"), modelChannel, Window{Oldest: new(cold.TS + 1)}, Page{}))(t); len(page.Messages) != 2 {
			t.Errorf("hot history is %+v", page.Messages)
		}
		if _, err := r.Messages(ctx, as("bob"), modelChannel, Window{}, Page{}); !protocol.HasCode(err, protocol.CodeColdUnavailable) {
			t.Errorf("all history gave %v", err)
		}
		r.files.down.Store(false)
		if page := must(r.Messages(ctx, as("bob"), modelChannel, Window{}, Page{}))(t); len(page.Messages) != 3 {
			t.Errorf("afterwards history is %+v", page.Messages)
		}
	})
}

func TestHoldKeepsADeletedChannelAndWhoWasInIt(t *testing.T) {
	withRig(t, func(r *rig) {
		t, ctx := r.t, r.t.Context()
		id := r.create(protocol.CreateChannelRequest{Kind: protocol.KindPublic, Name: "plans"})
		must(r.Send(ctx, as("ann"), &protocol.SendRequest{ChannelID: id.ID, Files: []string{"seen"}}))(t)
		must(r.RemoveMember(ctx, as("bob"), id.ID, "bob"))(t)
		must(r.Send(ctx, as("ann"), &protocol.SendRequest{ChannelID: id.ID, Files: []string{"unseen"}}))(t)
		r.govern(func(p *policy.Policy) {
			p.Holds = []protocol.Hold{{Matter: "m", Scope: protocol.Scope{Users: []string{"bob"}}}}
		})
		must(r.DeleteChannel(ctx, backend, id.ID))(t)
		r.skew.Add(int64(policy.DeletedChannelGrace))
		r.pass(3 * time.Minute)
		r.restart()
		stays := must(r.Stays(ctx, r.view(), nil))(t)
		if r.storedEvents(id) != 3 || len(stays) != 2 || r.view().Info.Name != "plans" || !slices.Equal(r.destroyed.files, []string{"unseen"}) {
			t.Fatalf("under the hold, %d events, the stays %v and %v are left, and the files %q have gone", r.storedEvents(id), stays, r.view().Info, r.destroyed.files)
		}
		r.govern(func(p *policy.Policy) { p.Holds = nil })
		r.pass(3 * time.Minute)
		if stays = must(r.Stays(ctx, r.view(), nil))(t); r.storedEvents(id) != 0 || len(stays) != 0 || r.view().Info.Name != "" || len(r.destroyed.files) != 2 {
			t.Errorf("after it, %d events, the stays %v and %v are left, and the files %q have gone", r.storedEvents(id), stays, r.view().Info, r.destroyed.files)
		}
	})
}
