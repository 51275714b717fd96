package e2e

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/dunlin-im/dunlin/protocol"
	"github.com/dunlin-im/dunlin/tiering/parquetv1"
)

func init() {
	features = append(features, feature{name: "NothingHeldIsDestroyedAndNothingComesBack", test: func(_ *testing.T, s *server) {
		for seed := range uint64(*modelSeeds) {
			newCustodyModel(s, seed).run()
		}
	}})
}

// The clock moves by whole days, so what lasts some days and a half expires at a known step.
const modelDay, halfDay = 24 * time.Hour, 12 * time.Hour

// custodyModel has passes, erasures, holds and crashes race with people who talk.
type custodyModel struct {
	*server
	seed   uint64
	random *rand.Rand
	today  int
	// days is how many whole days each channel's messages last.
	days     map[string]int
	channels []string
	users    []string
	said     []*utterance
	holds    []protocol.Hold
	erasures []string
}

type utterance struct {
	protocol.MessageRef
	author          string
	day             int
	reply           bool
	deleted, erased bool
	wordings        []*wording
}

// wording is a text that a message has had.
type wording struct {
	text string
	ts   protocol.TS
	// As of the last look: it was not stored, a hold covered it, and one ever has.
	gone, held, everHeld bool
}

func newCustodyModel(s *server, seed uint64) *custodyModel {
	m := &custodyModel{server: s, seed: seed, random: rand.New(rand.NewPCG(seed, 7)), days: make(map[string]int)}
	for _, name := range []string{"ann", "bob", "cat"} {
		m.users = append(m.users, fmt.Sprint(name, seed))
	}
	lasting := func(days int) protocol.Duration { return protocol.Duration(time.Duration(days)*modelDay + halfDay) }
	must(s.admin().ChangeRetention(bounded(s.t), protocol.RetentionChange{Retention: protocol.Retention{ColdAfter: new(lasting(0)), DeleteAfter: new(lasting(6))}, Confirm: true}))(s.t)
	for i, days := range []int{6, 6, 3} {
		request := protocol.CreateChannelRequest{Kind: protocol.KindGroup, ID: fmt.Sprint("custody", seed, "-", i), Members: m.users, Region: s.regions[i%len(s.regions)]}
		if days < 6 {
			request.DisappearAfter = lasting(days)
		}
		must(s.backend().CreateChannel(bounded(s.t), request))(s.t)
		m.channels, m.days[request.ID] = append(m.channels, request.ID), days
	}
	return m
}

func (m *custodyModel) run() {
	steps := []func(){m.send, m.send, m.send, m.send, m.send, m.edit, m.edit, m.remove, m.nextDay, m.startPass, m.placeHold, m.release, m.erase}
	for step := 1; step <= 180; step++ {
		if oneOf(m.random, steps)(); step == 70 || step == 130 {
			m.startPass()
			m.interrupt()
		}
		if step%10 == 0 {
			m.look()
		}
		if step%60 == 0 {
			m.compareHistories()
		}
	}
	for len(m.holds) > 0 {
		m.release()
	}
	m.tierNow()
	for _, id := range m.erasures {
		m.awaitErasure(id, protocol.JobDone)
	}
	m.nextDay()
	m.tierNow()
	m.compareHistories()
	m.compareRemains()
}

func oneOf[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (m *custodyModel) expired(u *utterance) bool { return m.today-u.day > m.days[u.ChannelID] }

func (m *custodyModel) newText() string { return fmt.Sprintf("said %d %x", m.seed, m.random.Uint64()) }

// recent returns a message that is likely to be there still, or nil.
func (m *custodyModel) recent() *utterance {
	if len(m.said) == 0 {
		return nil
	}
	return oneOf(m.random, m.said[max(0, len(m.said)-30):])
}

// worked reports whether an act about a message did, which it must unless that has gone.
func (m *custodyModel) worked(about *utterance, err error) bool {
	if gone := about != nil && (about.deleted || about.erased || m.expired(about)); err != nil && (!gone || protocol.AsError(err).Status != http.StatusNotFound) {
		m.t.Fatalf("seed %d: %v", m.seed, err)
	}
	return err == nil
}

func (m *custodyModel) send() {
	u, request := &utterance{author: oneOf(m.random, m.users), day: m.today}, protocol.SendRequest{ChannelID: oneOf(m.random, m.channels), Text: m.newText()}
	root := m.recent()
	if u.reply = root != nil && !root.reply && m.random.IntN(3) == 0; u.reply {
		request.ChannelID, request.ThreadTS = root.ChannelID, root.TS
	} else {
		root = nil
	}
	if sent, err := m.member(u.author).Send(bounded(m.t), request); m.worked(root, err) {
		u.MessageRef, m.said = sent.Ref(), append(m.said, u)
		m.word(u, request.Text, sent.TS)
	}
}

func (m *custodyModel) word(u *utterance, text string, ts protocol.TS) {
	w := &wording{text: text, ts: ts}
	w.held, u.wordings = m.covered(u, w), append(u.wordings, w)
}

func (m *custodyModel) edit() {
	if u, text := m.recent(), m.newText(); u != nil {
		if _, err := m.member(u.author).Edit(bounded(m.t), u.MessageRef, protocol.EditRequest{Text: &text}); m.worked(u, err) {
			// Holds' dates are those of messages, so the last of these stands for the edit's time.
			m.word(u, text, m.said[len(m.said)-1].TS+1)
		}
	}
}

func (m *custodyModel) remove() {
	if u := m.recent(); u != nil {
		_, err := m.member(u.author).Delete(bounded(m.t), u.MessageRef)
		u.deleted = m.worked(u, err) || u.deleted
	}
}

func (m *custodyModel) nextDay() {
	m.today++
	m.stepClock(modelDay)
}

func (m *custodyModel) startPass() { must(m.admin().StartTieringRun(bounded(m.t)))(m.t) }

func (m *custodyModel) erase() {
	if m.random.IntN(3) > 0 {
		return
	}
	user := oneOf(m.random, m.users)
	m.erasures = append(m.erasures, must(m.counsel().CreateErasure(bounded(m.t), protocol.ErasureRequest{UserID: user, Confirm: true}))(m.t).ID)
	for _, u := range m.said {
		u.erased = u.erased || u.author == user
	}
}

func (m *custodyModel) placeHold() {
	first, last := m.recent(), m.recent()
	if first == nil || len(m.holds) == 2 {
		return
	}
	request := protocol.HoldRequest{Matter: m.newText()}
	request.Scope = oneOf(m.random, []protocol.Scope{{All: true}, {Users: m.users[:1]}, {Channels: []string{first.ChannelID}}})
	request.From, request.To = min(first.TS, last.TS), oneOf(m.random, []protocol.TS{0, max(first.TS, last.TS)})
	m.holds = append(m.holds, must(m.counsel().CreateHold(bounded(m.t), request))(m.t))
	m.look()
}

func (m *custodyModel) release() {
	if len(m.holds) > 0 {
		m.look()
		must(m.counsel().ReleaseHold(bounded(m.t), m.holds[0].Matter))(m.t)
		m.holds = m.holds[1:]
		m.look()
	}
}

func (m *custodyModel) covered(u *utterance, w *wording) bool {
	return slices.ContainsFunc(m.holds, func(h protocol.Hold) bool {
		within := func(ts protocol.TS) bool { return ts >= h.From && (h.To == 0 || ts <= h.To) }
		return (h.Channels == nil || h.Channels[0] == u.ChannelID) && (within(u.TS) || within(w.ts))
	})
}

// look checks what is stored against the last look, and returns it.
func (m *custodyModel) look() (stored []string) {
	for _, id := range m.channels {
		stored = append(stored, m.storedTexts(id)...)
	}
	for _, u := range m.said {
		for _, w := range u.wordings {
			there, held := slices.Contains(stored, w.text), m.covered(u, w)
			switch {
			case w.gone && there:
				m.t.Fatalf("seed %d: %q came back", m.seed, w.text)
			case !w.gone && !there && ((held && w.held) || (!u.erased && !m.expired(u))):
				m.t.Fatalf("seed %d: %q of %+v was destroyed, under the holds %+v", m.seed, w.text, u, m.holds)
			}
			w.gone, w.held, w.everHeld = !there, held, w.everHeld || held
		}
	}
	return stored
}

// compareHistories wants members to see the same whatever is held.
func (m *custodyModel) compareHistories() {
	for _, id := range m.erasures {
		eventually(m.t, "an erasure has done what it may", func() bool { return !must(m.counsel().Erasure(bounded(m.t), id))(m.t).State.Active() })
	}
	for _, id := range m.channels {
		var got, want []string
		for _, event := range m.member(m.users[0]).log(id) {
			if event.Type == protocol.TypeMessage && event.Text != "" {
				got = append(got, event.Text)
			}
		}
		for _, u := range m.said {
			if u.ChannelID == id && !u.deleted && !u.erased && !m.expired(u) {
				want = append(want, u.wordings[len(u.wordings)-1].text)
			}
		}
		if !slices.Equal(got, want) {
			m.t.Fatalf("seed %d: %s shows\n%q\nwant\n%q", m.seed, id, got, want)
		}
	}
}

// compareRemains wants nothing left that should have gone, and the files to hold once each
// what is left, and no more.
func (m *custodyModel) compareRemains() {
	stored := m.look()
	for _, u := range m.said {
		for i, w := range u.wordings {
			// An edit that outlived its message under a hold waits for its own time.
			if !w.gone && (u.erased || m.expired(u)) && (i == 0 || u.erased || !w.everHeld) {
				m.t.Errorf("seed %d: %q of %+v is still stored", m.seed, w.text, u)
			}
		}
	}
	inFiles := m.textsInFiles()
	if slices.Sort(stored); !slices.Equal(inFiles, stored) {
		m.t.Errorf("seed %d: the files hold\n%q\nand the channels\n%q", m.seed, inFiles, stored)
	}
}

func (m *custodyModel) textsInFiles() (texts []string) {
	type row struct {
		Text string `parquet:"text,optional"`
	}
	ctx := bounded(m.t)
	for _, region := range m.regions {
		objects := m.objectsIn(region)
		for year := time.Now().Year(); year <= m.regionIn(region).Now().Year()+1; year++ {
			for object, err := range objects.List(ctx, fmt.Sprintf("%syear=%d/", parquetv1.Prefix(protocol.DefaultWorkspace), year)) {
				if check(m.t, err); !strings.HasSuffix(object.Key, ".parquet") {
					continue
				}
				body := must(objects.Read(ctx, object.Key, 0, object.Size))(m.t)
				content := must(io.ReadAll(body))(m.t)
				check(m.t, body.Close())
				for _, r := range must(parquet.Read[row](bytes.NewReader(content), object.Size))(m.t) {
					if strings.HasPrefix(r.Text, fmt.Sprintf("said %d ", m.seed)) {
						texts = append(texts, r.Text)
					}
				}
			}
		}
	}
	slices.Sort(texts)
	return texts
}
