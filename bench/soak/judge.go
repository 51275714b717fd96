package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// Ceilings for what grows by design, as caches fill: the store's buffers, and so the process.
const mostStoreBytes, mostResidentBytes = 256 * mebibyte, 512 * mebibyte

// mostLeftOver goroutines, and descriptors, may outlast the users: the store and the index have more files by then.
const mostLeftOver = 50

// level is something that must not grow under a steady load.
type level struct {
	name string
	of   func(reading) float64
	// It may rise by slack and by share of itself, which is about its noise.
	slack, share float64
}

func levels() []level {
	return []level{
		{"heap, MiB", func(r reading) float64 { return r.heap / mebibyte }, 2, 0.05},
		{"goroutines", func(r reading) float64 { return r.goroutines }, 20, 0.05},
		{"descriptors", func(r reading) float64 { return r.descriptors }, 20, 0.1},
		{"sessions", func(r reading) float64 { return r.sessions }, 20, 0.05},
		{"journal, commits", func(r reading) float64 { return r.journalCommits }, 50, 0.5},
		{"journal, KiB", func(r reading) float64 { return r.journalBytes / 1024 }, 64, 0.5},
	}
}

func median(some []reading, of func(reading) float64) float64 {
	values := make([]float64, len(some))
	for i, r := range some {
		values[i] = of(r)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// judge compares the last third of a run with the middle third, by medians. The first is
// left out, since a channel stays in memory for five idle minutes. after was read once
// the users had gone.
func judge(before reading, during []reading, after reading, out io.Writer) error {
	third := len(during) / 3
	if third == 0 || during[len(during)-1].messages <= during[2*third].messages {
		return errors.New("the load did not last, so the run shows nothing")
	}
	var faults []error
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tmiddle third\tlast third\tallowed\tafterwards")
	for _, l := range levels() {
		middle, last := median(during[third:2*third], l.of), median(during[2*third:], l.of)
		allowed := middle + l.slack + l.share*middle
		fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.1f\t%.1f\n", l.name, middle, last, allowed, l.of(after))
		if last > allowed {
			faults = append(faults, fmt.Errorf("%s rose from %.1f to %.1f", l.name, middle, last))
		}
	}
	if i := slices.IndexFunc(during, func(r reading) bool { return r.store > mostStoreBytes || r.resident > mostResidentBytes }); i >= 0 {
		faults = append(faults, fmt.Errorf("memory passed its ceiling: %s", during[i]))
	}
	if after.sessions > 0 || after.journalCommits > 0 || after.goroutines > before.goroutines+mostLeftOver || after.descriptors > before.descriptors+mostLeftOver {
		faults = append(faults, fmt.Errorf("too much was left over:\nbefore  %s\n after  %s", before, after))
	}
	return errors.Join(append(faults, table.Flush())...)
}
