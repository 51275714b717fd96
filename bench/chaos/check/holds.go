package check

import (
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
)

// TwinSuffix follows the id of a protected channel to name one that is condemned in the same
// way, and has no protection. Its fate shows whether anything tried to destroy the first.
const TwinSuffix = "-twin"

// checkHolds looks in the export for each message that was protected from the first
// moment at which it could have been destroyed, and for none in what members can read.
func (c *checker) checkHolds() {
	protected, released := map[string]time.Duration{}, map[string]bool{}
	for _, call := range slices.Backward(c.calls) {
		switch {
		case call.Op == history.Protect && call.Outcome == history.OK:
			protected[call.Channel] = call.Ended
		case call.Op == history.Release:
			released[call.Channel] = true
		case call.Op == history.Hidden && slices.ContainsFunc(call.Items, func(item history.Item) bool { return item.Text != "" }):
			c.blame(HoldsWin, call, "a member can still read %s, which should only be kept for exports", call.Channel)
		}
	}
	if !slices.ContainsFunc(c.calls, func(call *history.Call) bool { return call.Op == history.Export }) {
		return // every count is zero, which fails the run
	}
	for id, ch := range c.channels {
		if ch.condemned == nil && len(ch.log) == 0 && ch.floor(forever) > 0 {
			c.violate(Durable, "the export lacks all of %s", id)
		}
		since, held := protected[id]
		if !held || released[id] || ch.condemned == nil {
			continue
		}
		twin := c.channels[id+TwinSuffix]
		tested := twin != nil && slices.ContainsFunc(twin.writes, twin.lost)
		for _, call := range ch.firstSends() {
			switch {
			case max(call.Began, ch.condemned.Began) < since:
			case ch.lost(call):
				c.blame(HoldsWin, call, "%q, seq %d of %s, was destroyed though protected since %v", call.Text, call.Seq, id, since)
			case tested:
				c.Counts[keptMessages]++
			}
		}
	}
}

// lost reports whether a call is an acknowledged send whose text the export lacks.
func (ch *channel) lost(call *history.Call) bool {
	e := ch.bySeq[call.Seq]
	return call.Op == history.Send && call.Outcome == history.OK && (e == nil || e.Text != call.Text)
}

// firstSends returns each acknowledged send once, as if it began with its first try.
func (ch *channel) firstSends() (sends []*history.Call) {
	began, listed := map[string]time.Duration{}, map[string]bool{}
	for _, call := range ch.writes {
		if earlier, retry := began[call.Text]; call.Op == history.Send && (!retry || call.Began < earlier) {
			began[call.Text] = call.Began
		}
	}
	for _, call := range ch.writes {
		if call.Op == history.Send && call.Outcome == history.OK && !listed[call.Text] {
			first := *call
			first.Began, listed[call.Text] = began[call.Text], true
			sends = append(sends, &first)
		}
	}
	return sends
}
