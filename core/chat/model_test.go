package chat

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/policy"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// model does the same to a service and an oracle, in amounts that pass every bound on
// what a channel keeps at hand.
type model struct {
	*rig
	oracle
	random *rand.Rand
	texts  int
	// waiting check the outcomes of the commands that are in flight, in order.
	waiting []func()
}

var seeds = flag.Int("seeds", 4, "how many runs of the model to make")

const modelChannel = "c"

var (
	writers = []string{"ann", "bob"}
	readers = []string{"ann", "bob", "cat", "dan"}
	backend = channel.System("w")
)

func TestReadsEqualAPlainWalk(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			withRig(t, func(r *rig) {
				newModel(r, seed).run(seed%2 == 1, seed%4 >= 2)
			})
		})
	}
}

// Gaps are read a few rows at a time, so these lists are longer than those cover.
func TestPagesCrossManyRowsOfGaps(t *testing.T) {
	t.Parallel()
	withRig(t, func(r *rig) {
		m := newModel(r, 0)
		m.post(nil, "")
		m.settle()
		for i := range 10 << store.GapBits {
			if m.post([]*post{nil, m.posts[0]}[i%2], ""); i%1000 == 0 {
				m.settle()
			}
		}
		m.settle()
		for i, p := range m.posts[1:] {
			if i%1500 < 30 || (i > 9000 && i < 14000) {
				m.remove(p)
			}
		}
		m.settle()
		m.checkBadge(0, "cat")
		m.checkLists(0, "cat")
		m.checkThread(0, "cat", m.posts[0])
	})
}

func newModel(r *rig, seed uint64) *model {
	m := &model{rig: r, random: rand.New(rand.NewPCG(seed, 0)), oracle: oracle{clock: r.now, members: make(map[string]*seat)}}
	members := slices.Clone(readers)
	for i := range protocol.MaxListedReactors + 10 {
		members = append(members, fmt.Sprint("fan", i))
	}
	_, _, err := m.CreateChannel(m.t.Context(), backend, &protocol.CreateChannelRequest{Kind: protocol.KindGroup, ID: modelChannel, Members: members})
	check(m.t, err)
	for _, user := range members {
		m.members[user] = new(seat)
	}
	return m
}

func (m *model) settle() {
	for _, wait := range m.waiting {
		wait()
	}
	m.waiting = nil
	m.pass(10 * time.Millisecond) // ts runs ahead of a clock that stands still
}

func (m *model) run(expiring, governed bool) {
	steps := []func(){m.send, m.send, m.send, m.reply, m.reply, m.edit, m.deleteRun, m.deleteRun, m.deleteSome, m.react, m.read, m.rejoin, m.wait, m.restart, m.leap, m.cool, m.cool}
	if expiring {
		steps = append(steps, m.relive, m.wait, m.wait)
	}
	if governed {
		steps = append(steps, m.retain, m.retain, m.hold, m.hold, m.release, m.hurry, m.wait)
	}
	for step := range 80 {
		steps[m.random.IntN(len(steps))]()
		m.settle()
		for _, user := range readers {
			m.checkBadge(step, user)
		}
		m.checkLists(step, pick(m, readers))
		m.checkWindow(step)
		m.checkKept(false)
	}
	m.checkEvents()
	m.checkSettled()
	m.holds, m.keepAtLeast = nil, 0
	m.govern(func(p *policy.Policy) { p.Holds, p.Workspace.KeepAtLeast = nil, nil })
	m.checkSettled()
	m.checkRows()
}

func pick[T any](m *model, from []T) T { return from[m.random.IntN(len(from))] }

// amount is usually small, and sometimes large.
func (m *model) amount() int { return 1 + m.random.IntN(pick(m, []int{3, 3, 30, 400})) }

func (m *model) newText() string {
	m.texts++
	return fmt.Sprint("text ", m.texts, pick(m, []string{"", "", " <@cat>", " <@cat> <@dan>", " <!channel> <@cat>"}))
}

// start expects the refusal with this code, or for "" success.
func (m *model) start(want protocol.Code, start func(shard.Replier) error, then func(channel.Result)) {
	w := shard.NewWaiter()
	check(m.t, start(w))
	m.waiting = append(m.waiting, func() {
		result, err := w.Wait(m.t.Context())
		if (err != nil || want != "") && !protocol.HasCode(err, want) {
			m.t.Fatalf("a command gave %v, want %q", err, want)
		}
		if err == nil && then != nil {
			then(result)
		}
	})
}

func (m *model) post(root *post, want protocol.Code) {
	p := &post{in: &m.oracle, author: pick(m, writers), text: m.newText(), root: root, era: m.era, reactions: make(map[string]bool)}
	send := &protocol.SendRequest{ChannelID: modelChannel, Text: p.text}
	if root != nil {
		send.ThreadTS = root.TS
	}
	m.start(want, func(r shard.Replier) error { return m.StartSend(as(p.author), send, r) }, func(result channel.Result) {
		p.Sent, p.revisions, m.posts = protocol.Sent{ChannelID: modelChannel, Seq: result.Seq, TS: result.TS}, []*revision{{text: p.text, ts: result.TS, keptBefore: true}}, append(m.posts, p)
		if m.lifetime != 0 {
			p.expires = p.TS + protocol.TS(m.lifetime.Microseconds())
		}
		if root == nil {
			m.members[p.author].read = p.Seq
		} else {
			root.replies = append(root.replies, p)
		}
	})
}

func (m *model) send() {
	for range m.amount() {
		m.post(nil, "")
	}
}

// target returns some message, most often a late one, or nil.
func (m *model) target() *post {
	if len(m.posts) == 0 {
		return nil
	}
	return pick(m, m.posts[max(0, len(m.posts)-pick(m, []int{1, 20, len(m.posts)})):])
}

func refusal(exists, allowed bool) protocol.Code {
	switch {
	case !exists:
		return protocol.CodeNotFound
	case !allowed:
		return protocol.CodeConflict
	}
	return ""
}

func (m *model) reply() {
	if p := m.target(); p != nil {
		root := cmp.Or(p.root, p)
		for range m.amount() {
			m.post(root, refusal(root.listed(), m.canContinue(root)))
		}
	}
}

func (m *model) edit() {
	for range m.amount() {
		if p, text := m.target(), m.newText(); p != nil {
			m.start(refusal(p.live(), m.canContinue(p)), func(r shard.Replier) error {
				return m.StartEdit(as(p.author), p.Ref(), &protocol.EditRequest{Text: &text}, r)
			}, func(result channel.Result) {
				p.text, p.revisions = text, append(p.revisions, &revision{text: text, ts: result.TS, keptBefore: true})
			})
		}
	}
}

func (m *model) remove(p *post) {
	m.start(refusal(!p.expired(), true), func(r shard.Replier) error { return m.StartDelete(as(p.author), p.Ref(), r) }, func(channel.Result) { p.deleted = true })
}

// deleteRun deletes neighbours in either direction, and may spare one in twelve.
func (m *model) deleteRun() {
	first := slices.Index(m.posts, m.target())
	run, spares := slices.Clone(m.posts[max(0, first-2*m.amount()):first+1]), m.random.IntN(2) == 0
	if m.random.IntN(2) == 0 {
		slices.Reverse(run)
	}
	for i, p := range run {
		if !spares || i%12 != 0 {
			m.remove(p)
		}
	}
}

func (m *model) deleteSome() {
	for range m.amount() {
		if p := m.target(); p != nil {
			m.remove(p)
		}
	}
}

func (m *model) react() {
	p := m.target()
	if p == nil {
		return
	}
	users := slices.Sorted(maps.Keys(m.members))
	slices.Reverse(users) // so that the readers come last, and go unlisted
	for _, user := range slices.Concat(users, users[len(users)-10:]) {
		remove := m.random.IntN(30) == 0
		m.start(refusal(p.live() && p.Seq > m.members[user].hiddenThrough, true), func(r shard.Replier) error {
			return m.StartReact(as(user), p.Ref(), "+1", remove, r)
		}, func(channel.Result) {
			if p.reactions[user] = true; remove {
				delete(p.reactions, user)
			}
		})
	}
}

func (m *model) read() {
	if p, user := m.target(), pick(m, readers); p != nil {
		seq := p.Seq - uint64(m.random.IntN(2))
		must(m.MoveCursor(m.t.Context(), as(user), modelChannel, &protocol.ReceiptRequest{Seq: seq, Status: protocol.StatusRead}))(m.t)
		m.members[user].read = max(m.members[user].read, seq)
	}
}

func (m *model) rejoin() {
	must(m.RemoveMember(m.t.Context(), backend, modelChannel, "dan"))(m.t)
	joined := must(m.AddMembers(m.t.Context(), backend, modelChannel, &protocol.AddMembersRequest{UserIDs: []string{"dan"}}))(m.t)
	m.members["dan"] = &seat{hiddenThrough: joined.Seq - 1, read: joined.Seq}
}

func (m *model) wait() {
	m.pass(pick(m, []time.Duration{time.Second, 5 * time.Second, 40 * time.Second}))
}

// leap seals the bucket.
func (m *model) leap() { m.skew.Add(int64(8 * 24 * time.Hour)) }

func (m *model) relive() {
	if lifetime := pick(m, []time.Duration{0, 7 * time.Second, time.Minute}); lifetime != m.lifetime {
		must(m.UpdateChannel(m.t.Context(), backend, modelChannel, &protocol.UpdateChannelRequest{DisappearAfter: new(protocol.Duration(lifetime))}))(m.t)
		m.lifetime, m.era = lifetime, m.era+1
	}
}

func (m *model) checkBadge(step int, user string) {
	c := must(m.Channels(m.t.Context(), as(user), false, Page{}))(m.t).Channels[0]
	got := badge{c.UnreadCount, c.MentionCount, cmp.Or(c.LastMessage, new(protocol.Message)).Text}
	if want := m.badge(user); got != want {
		m.t.Fatalf("step %d: the badge of %s is %+v, want %+v", step, user, got, want)
	}
}

func (m *model) checkLists(step int, user string) {
	var got []protocol.Message
	for page, more := (Page{Limit: pick(m, []int{20, 100, 1000})}), true; more; {
		found := must(m.Messages(m.t.Context(), as(user), modelChannel, Window{}, page))(m.t)
		if more, page.Cursor = found.HasMore, found.NextCursor; more && len(found.Messages) != page.Limit {
			m.t.Fatalf("step %d: a page of %d has %d messages", step, page.Limit, len(found.Messages))
		}
		got = append(got, found.Messages...)
	}
	slices.Reverse(got)
	m.wantList(step, "history", shownOf(user, got), m.list(user, nil))
	for _, root := range m.posts {
		if len(root.replies) > 0 && m.random.IntN(3) == 0 {
			m.checkThread(step, user, root)
		}
	}
}

func (m *model) checkThread(step int, user string, root *post) {
	var got []protocol.Message
	var thread protocol.ThreadView
	want := m.list(user, root)
	for page, more := (Page{Limit: pick(m, []int{20, 1000})}), true; more; {
		found, err := m.Replies(m.t.Context(), as(user), root.Ref(), page)
		if len(want) == 0 && protocol.HasCode(err, protocol.CodeNotFound) {
			return
		}
		check(m.t, err)
		got, thread, more, page.Cursor = append(got, found.Messages...), found.Thread, found.HasMore, found.NextCursor
	}
	m.wantList(step, "a thread", shownOf(user, got), want)
	unread := slices.DeleteFunc(want, func(s shown) bool { return s.Seq <= thread.LastReadSeq || !thread.Following })
	if thread.UnreadCount != uint64(len(unread)) {
		m.t.Fatalf("step %d: %s has %d unread replies, want %d", step, user, thread.UnreadCount, len(unread))
	}
}

func (m *model) wantList(step int, what string, got, want []shown) {
	m.t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			m.t.Fatalf("step %d: %s has %d messages, want %d; at %d it has %+v, want %+v", step, what, len(got), len(want), i, got[i:min(i+1, len(got))], want[i:min(i+1, len(want))])
		}
	}
}

// checkEvents wants a log with no gap, whose texts are exactly the live ones.
func (m *model) checkEvents() {
	got, want := make(map[string]bool), make(map[string]bool)
	for after, more := uint64(0), true; more; {
		page := must(m.Events(m.t.Context(), as("ann"), modelChannel, after, Page{}))(m.t)
		for _, event := range page.Events {
			if event.FirstSeq() != after+1 {
				m.t.Fatalf("seq %d follows %d", event.FirstSeq(), after)
			}
			if after = event.Seq; event.Text != "" {
				got[event.Text] = true
			}
		}
		more = page.HasMore
	}
	for _, p := range m.posts {
		if p.live() {
			want[p.text] = true
		}
	}
	if !maps.Equal(got, want) {
		m.t.Fatalf("the log gives %d texts, and %d are live", len(got), len(want))
	}
}

func (m *model) checkWindow(step int) {
	a, b := m.target(), m.target()
	if a == nil {
		return
	}
	oldest, latest := min(a.TS, b.TS)-protocol.TS(m.random.IntN(2)), max(a.TS, b.TS)+protocol.TS(m.random.IntN(2))
	var want []shown
	for _, p := range slices.Backward(m.posts) {
		if p.root == nil && p.listed() && p.TS > oldest && p.TS < latest && len(want) < 20 {
			want = append(want, p.shownTo("ann"))
		}
	}
	page := must(m.Messages(m.t.Context(), as("ann"), modelChannel, Window{Oldest: &oldest, Latest: &latest}, Page{Limit: 20}))(m.t)
	m.wantList(step, "a window", shownOf("ann", page.Messages), want)
}

// checkSettled lets the sweep finish by itself.
func (m *model) checkSettled() {
	for range 2 {
		m.pass(3 * time.Minute)
		m.view()
	}
	m.pass(2 * time.Minute)
	m.checkKept(true)
	m.checkTiers()
	for _, user := range readers {
		m.checkBadge(-1, user)
		m.checkLists(-1, user)
	}
}

// checkRows wants no row of a message that has been destroyed, and nothing hot that is cold.
func (m *model) checkRows() {
	ctx, view := m.t.Context(), m.view()
	for seq := view.Head.Seq; seq > 0; {
		bucket := must(m.disk.BucketOf(ctx, view.ID, seq))(m.t).FirstSeq
		if left := must(m.disk.Events(ctx, view.ID, bucket, store.Range{From: 1, Through: view.Marks.ColdThrough(), Limit: 1, MaxBytes: 1}))(m.t); len(left) > 0 {
			m.t.Fatalf("seq %d is cold, and still in its bucket", left[0].Seq)
		}
		seq = bucket - 1
	}
	for _, p := range m.posts {
		for _, row := range []store.RowKey{view.ID.Overlay(p.Seq), view.ID.Edit(p.Seq)} {
			if p.expired() && len(must(m.disk.Rows(ctx, row.Partition, []string{row.Name}))(m.t)) > 0 {
				m.t.Fatalf("the row %q outlives its message", row)
			}
		}
	}
}
