// Package check decides from the record of a chaos run whether each guarantee held.
//
// Invariant: it reports only what no correct system could have answered. A call whose
// outcome is unknown may take effect at any time after it began, or never, and the log
// that was exported at the end says which.
package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
)

// Guarantee names one.
type Guarantee string

// The guarantees.
const (
	Durable        Guarantee = "durable"
	OneOrder       Guarantee = "one-order"
	Once           Guarantee = "once"
	NothingMissed  Guarantee = "nothing-missed"
	ReadYourWrites Guarantee = "read-your-writes"
	NoLeak         Guarantee = "no-leak"
	OneHistory     Guarantee = "one-history"
	HoldsWin       Guarantee = "holds-win"
)

// Measure is a kind of occasion on which a guarantee could have been seen to break.
type Measure struct {
	Guarantee Guarantee
	What      string
}

var (
	ackedWrites   = Measure{Durable, "acknowledged writes found in the final log"}
	orderedEvents = Measure{OneOrder, "events in a linearizable order"}
	repeatedKeys  = Measure{Once, "repeats of an acknowledged key"}
	auditedEvents = Measure{NothingMissed, "events owed to a connected device"}
	orderedReads  = Measure{ReadYourWrites, "linearizable reads"}
	afterRemoval  = Measure{NoLeak, "requests by a removed member"}
	afterDeletion = Measure{NoLeak, "reads that covered a deleted message"}
	hotAndCold    = Measure{OneHistory, "reads compared before and after a move"}
	keptMessages  = Measure{HoldsWin, "protected messages kept while their twins were destroyed"}

	measures = []Measure{ackedWrites, orderedEvents, repeatedKeys, auditedEvents, orderedReads, afterRemoval, afterDeletion, hotAndCold, keptMessages}
)

// Run checks a record.
func Run(calls []*history.Call) *Report {
	calls = slices.SortedStableFunc(slices.Values(calls), func(a, b *history.Call) int { return cmp.Compare(a.Ended, b.Ended) })
	c := &checker{Report: newReport(calls), calls: calls, channels: channelsOf(calls)}
	for _, id := range slices.Sorted(maps.Keys(c.channels)) {
		ch := c.channels[id]
		c.checkAcks(ch)
		if ch.lasts() {
			c.checkLog(ch)
		}
	}
	c.checkReads()
	c.checkLinearizable()
	c.checkDevices()
	c.checkTiers()
	c.checkHolds()
	return c.Report
}

type checker struct {
	*Report
	calls    []*history.Call // by when they ended
	channels map[string]*channel
}

// blame records that a call's answer breaks a guarantee.
func (c *checker) blame(g Guarantee, call *history.Call, format string, args ...any) {
	c.violate(g, "%s by %s through %s, from %v to %v: %s", call.Op, call.User, call.Edge, call.Began, call.Ended, fmt.Sprintf(format, args...))
}
