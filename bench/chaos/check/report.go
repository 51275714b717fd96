package check

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dunlin-im/dunlin/bench/chaos/history"
)

// shownViolations bounds those printed for one guarantee.
const shownViolations = 5

// Report is what a record shows.
type Report struct {
	Violations map[Guarantee][]string
	Counts     map[Measure]int
	// Failures are faults of the cluster outside the guarantees, such as a crash.
	Failures []string

	outcomes map[history.Op]map[history.Outcome]int
	faults   map[string]int
}

func newReport(calls []*history.Call) *Report {
	r := &Report{
		Violations: map[Guarantee][]string{}, Counts: map[Measure]int{},
		outcomes: map[history.Op]map[history.Outcome]int{}, faults: map[string]int{},
	}
	for _, call := range calls {
		switch call.Op {
		case history.Failure:
			r.Failures = append(r.Failures, fmt.Sprintf("at %v: %s", call.Ended, call.Error))
		case history.Fault:
			kind, _, _ := strings.Cut(call.Text, ":")
			r.faults[kind]++
		default:
			if r.outcomes[call.Op] == nil {
				r.outcomes[call.Op] = map[history.Outcome]int{}
			}
			r.outcomes[call.Op][call.Outcome]++
		}
	}
	return r
}

func (r *Report) violate(g Guarantee, format string, args ...any) {
	r.Violations[g] = append(r.Violations[g], fmt.Sprintf(format, args...))
}

// Err returns nil if every guarantee was put to the test, and held.
func (r *Report) Err() error {
	var errs []error
	for _, g := range slices.Sorted(maps.Keys(r.Violations)) {
		errs = append(errs, fmt.Errorf("%s was broken %d times", g, len(r.Violations[g])))
	}
	for _, m := range measures {
		if r.Counts[m] == 0 {
			errs = append(errs, fmt.Errorf("%s was not exercised: there were no %s", m.Guarantee, m.What))
		}
	}
	for _, failure := range r.Failures {
		errs = append(errs, errors.New(failure))
	}
	return errors.Join(errs...)
}

// Print writes the counts, and the first violations of each guarantee.
func (r *Report) Print(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nFAULT\tTIMES")
	for _, kind := range slices.Sorted(maps.Keys(r.faults)) {
		fmt.Fprintf(table, "%s\t%d\n", kind, r.faults[kind])
	}
	fmt.Fprintln(table, "\nCALL\tOK\tREFUSED\tUNKNOWN")
	for _, op := range slices.Sorted(maps.Keys(r.outcomes)) {
		counts := r.outcomes[op]
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\n", op, counts[history.OK], counts[history.Refused], counts[history.Unknown])
	}
	fmt.Fprintln(table, "\nGUARANTEE\tVIOLATIONS\tCHECKED")
	for _, m := range measures {
		fmt.Fprintf(table, "%s\t%d\t%d %s\n", m.Guarantee, len(r.Violations[m.Guarantee]), r.Counts[m], m.What)
	}
	_ = table.Flush() // the verdict is Err's
	for _, g := range slices.Sorted(maps.Keys(r.Violations)) {
		for _, violation := range r.Violations[g][:min(len(r.Violations[g]), shownViolations)] {
			fmt.Fprintf(out, "%s: %s\n", g, violation)
		}
	}
}
