package rigged

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/dunlin-im/dunlin/bench/chaos/check"
)

// Plant is a bug that breaks one guarantee. It is in force in a process whose
// environment names that guarantee.
type Plant struct {
	Guarantee check.Guarantee
	Bug       string
	// In file, added goes after the one place that has the text after. PLANTED in it is
	// true while the plant is in force.
	file, after, added string
}

// Plants returns one for each guarantee.
func Plants() []Plant {
	return []Plant{
		{
			check.Durable, "a new owner drops the commits that history does not have yet",
			"core/shard/projector.go", "commits = append(commits, committed{position: position, commit: commit})",
			"; if PLANTED { commit.Changes = nil }",
		},
		{
			check.OneOrder, "an owner that has lost the fence acknowledges all the same",
			"core/shard/batch.go", "err := s.Store.Append(s.ctx, s.number, b.position, record)",
			"; if PLANTED && errors.Is(err, store.ErrConflict) { err = nil }",
		},
		{
			check.Once, "a new owner does not load a channel's idempotency keys",
			"core/shard/keys.go", "id store.ChannelID, today store.Day) error {",
			" if PLANTED { return nil };",
		},
		{
			check.NothingMissed, "fan-out skips one event in 50",
			"core/fanout/announce.go", "sendEvents(events []*store.Event) {",
			" if PLANTED && events[0].Seq%50 == 0 { return };",
		},
		{
			check.ReadYourWrites, "some reads leave out what only the owner's memory has",
			"core/shard/view.go", "ch := s.channels[view.ID]",
			`; if PLANTED && p.query.User != "" && s.position > 30 && s.position%3 == 0 { continue }`,
		},
		{
			check.NoLeak, "whoever is not in a private channel may read it",
			"core/channel/access.go", "info *store.Info, member *store.Member) error {",
			" if PLANTED && info != nil { return nil };",
		},
		{
			check.OneHistory, "events from cold files lack their idempotency keys",
			"core/store/tiers.go", "Apply(events []*Event) []*Event {",
			` for i := 0; PLANTED && i < len(events); i++ { events[i] = events[i].CloneVT(); events[i].IdempotencyKey = "" };`,
		},
		{
			check.HoldsWin, "destruction overlooks legal holds",
			"core/policy/judge.go", "Decide(subject Subject) (v Verdict) {",
			` if PLANTED { defer func() { v.Hold = "" }() };`,
		},
	}
}

func (p Plant) apply(source []byte) ([]byte, error) {
	if places := bytes.Count(source, []byte(p.after)); places != 1 {
		return nil, fmt.Errorf("the plant %s needs %q once in %s, which has it %d times", p.Guarantee, p.after, p.file, places)
	}
	added := strings.ReplaceAll(p.added, "PLANTED", fmt.Sprintf("chaoshook.Plant == %q", p.Guarantee))
	return bytes.Replace(source, []byte(p.after), []byte(p.after+added), 1), nil
}
