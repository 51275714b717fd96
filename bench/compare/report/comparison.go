package report

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// row is a server's median run, or the run that says why it has none.
type row struct {
	Result
	value, least, most float64
	runs               int
}

// comparison is every server's row for one scenario, under equal settings.
type comparison struct {
	Goal
	settings Settings
	rows     []row
}

func compare(results []Result) (all []comparison) {
	for _, goal := range Goals {
		var seen []Settings
		for _, r := range results {
			if r.Scenario == goal.Scenario && !slices.Contains(seen, r.Settings) {
				seen = append(seen, r.Settings)
				all = append(all, newComparison(goal, r.Settings, results))
			}
		}
	}
	return all
}

func newComparison(goal Goal, settings Settings, results []Result) comparison {
	c := comparison{Goal: goal, settings: settings}
	for _, peer := range Peers {
		runs := slices.DeleteFunc(slices.Clone(results), func(r Result) bool {
			return r.Scenario != goal.Scenario || r.Settings != settings || r.Peer != peer
		})
		if len(runs) > 0 {
			c.rows = append(c.rows, c.median(runs))
		}
	}
	return c
}

// median lets no good run hide a failed one. Of two middle runs it takes the lower.
func (c comparison) median(runs []Result) row {
	if failed := slices.IndexFunc(runs, func(r Result) bool { return r.Failure != "" }); failed >= 0 {
		return row{Result: runs[failed]}
	}
	first := runs[0]
	if runs = slices.DeleteFunc(runs, func(r Result) bool { return r.NotRun != "" }); len(runs) == 0 {
		return row{Result: first}
	}
	slices.SortFunc(runs, func(a, b Result) int { return cmp.Compare(c.figure(a.Figures), c.figure(b.Figures)) })
	middle := runs[(len(runs)-1)/2]
	return row{middle, c.figure(middle.Figures), c.figure(runs[0].Figures), c.figure(runs[len(runs)-1].Figures), len(runs)}
}

func (c comparison) measured(peer Peer) (_ row, ok bool) {
	i := slices.IndexFunc(c.rows, func(r row) bool { return r.Peer == peer && r.runs > 0 })
	if i < 0 {
		return row{}, false
	}
	return c.rows[i], true
}

func (c comparison) reaches(value, mark float64) bool {
	return value == mark || value > mark == c.moreIsBetter
}

func (c comparison) bestPeer() (best row, ok bool) {
	for _, r := range c.rows {
		counts := r.runs > 0 && r.Peer != Dunlin && r.Peer != Floor && !slices.Contains(c.unequal, r.Peer)
		if counts && (!ok || c.reaches(r.value, best.value)) {
			best, ok = r, true
		}
	}
	return best, ok
}

func (c comparison) title() string {
	if differences := c.settings.differences(c.Usual); differences != "" {
		return c.Title + " (" + differences + ")"
	}
	return c.Title
}

// verdict gives Dunlin's ratios, the target, and whether it was met.
func (c comparison) verdict() string {
	ours, ran := c.measured(Dunlin)
	best, hasPeer := c.bestPeer()
	reference, hasReference := c.measured(c.against)
	var ratios string
	if ran && hasPeer {
		ratios = fmt.Sprintf("%.2f times the best peer (%s); ", ours.value/best.value, best.Peer.Title())
	}
	unit, mark := c.Unit, c.target
	switch c.against {
	case "":
		hasReference = true
	case Floor:
		unit, mark = "times the floor", c.target*reference.value
		if ran && hasReference {
			ratios += fmt.Sprintf("%.2f times the floor; ", ours.value/reference.value)
		}
	default:
		unit, mark = "times the best peer", c.target*best.value
	}
	bound, outcome := "at most", "MISSED"
	if c.moreIsBetter {
		bound = "at least"
	}
	switch {
	case !ran:
		outcome = "not judged without Dunlin"
	case !hasReference:
		outcome = "not judged without " + c.against.Title()
	case c.reaches(ours.value, mark):
		outcome = "met"
	}
	return fmt.Sprintf("%starget %s %g %s: %s", ratios, bound, c.target, unit, outcome)
}

// number writes a figure to about three digits, or whole.
func number(value float64) string {
	digits := 0
	if value < 10 {
		digits = 2
	} else if value < 100 {
		digits = 1
	}
	return message.NewPrinter(language.English).Sprintf(fmt.Sprintf("%%.%df", digits), value)
}
