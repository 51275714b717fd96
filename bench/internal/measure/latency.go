// Package measure turns samples into figures.
package measure

import (
	"fmt"
	"slices"
	"time"
)

// Latencies are samples, in any order.
type Latencies []time.Duration

// Percentile returns the least sample that p percent of them do not exceed, or zero if
// there is none. It sorts the samples.
func (l Latencies) Percentile(p int) time.Duration {
	if len(l) == 0 {
		return 0
	}
	slices.Sort(l)
	return l[max((len(l)*p+99)/100, 1)-1]
}

// Millis writes a duration as milliseconds, with no unit and about three digits.
func Millis(d time.Duration) string {
	ms := d.Seconds() * 1000
	switch {
	case ms < 10:
		return fmt.Sprintf("%.2f", ms)
	case ms < 100:
		return fmt.Sprintf("%.1f", ms)
	}
	return fmt.Sprintf("%.0f", ms)
}
