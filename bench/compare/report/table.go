package report

import (
	"bytes"
	"fmt"
	"io"
	"strings"
)

const (
	tableRow    = "  %-22s %12s  %-28s %8s %12s %7s %10s"
	limitedMark = "*"
	limitedNote = limitedMark + " The load generator was near its own limit, so the server may do better."
)

// WriteTable prints each scenario with a row for each server, and the verdict.
func WriteTable(out io.Writer, results []Result) error {
	var table bytes.Buffer
	limited := false
	for _, c := range compare(results) {
		fmt.Fprintf(&table, "%s: %s, in %s\n", c.Scenario, c.title(), c.Unit)
		fmt.Fprintf(&table, tableRow+"\n", "", "median", "runs", "p99 ms", "µs/delivery", "server", "generator")
		for _, r := range c.rows {
			table.WriteString(r.line() + "\n")
			limited = limited || r.Limited
		}
		if ours, ran := c.measured(Dunlin); ran && ours.HistoryLag > 0 {
			fmt.Fprintf(&table, "  History had caught up %s ms after the last delivery.\n", number(ours.HistoryLag))
		}
		fmt.Fprintf(&table, "  %s\n\n", c.verdict())
	}
	table.WriteString("µs/delivery is the server's processor time. The last two columns are how busy each side was, as a share of one core.\n")
	if limited {
		table.WriteString(limitedNote + "\n")
	}
	_, err := table.WriteTo(out)
	return err
}

func (r row) line() string {
	if r.runs == 0 {
		problem, _, _ := strings.Cut(r.problem(), "\n")
		return fmt.Sprintf("  %-22s %s", r.Peer.Title(), problem)
	}
	runs := "1"
	if r.runs > 1 {
		runs = fmt.Sprintf("%d: %s to %s", r.runs, number(r.least), number(r.most))
	}
	return fmt.Sprintf(tableRow, r.Peer.Title(), r.figure(), runs, optional(r.P99), optional(r.CPUPerDelivery), percent(r.ServerBusy), percent(r.GeneratorBusy))
}

func (r row) figure() string {
	if r.Limited {
		return number(r.value) + limitedMark
	}
	return number(r.value)
}

func optional(value float64) string {
	if value == 0 {
		return ""
	}
	return number(value)
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
