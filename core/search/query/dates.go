package query

import (
	"math"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// during returns the filter for a day, month or year, or nil if value is none of
// those. Neither "before:" nor "after:" includes it.
func during(label, value string, now time.Time) index.Query {
	start, end, ok := period(value, now)
	switch {
	case !ok:
		return nil
	case label == "before:":
		return index.Between{Before: start}
	case label == "after:":
		return index.Between{From: end, Before: math.MaxInt64}
	default:
		return index.Between{From: start, Before: end}
	}
}

// length is how long a period lasts.
type length struct{ years, months, days int }

var day, month, year = length{days: 1}, length{months: 1}, length{years: 1}

// dateLayouts are written with spaces for the punctuation between their parts.
var dateLayouts = []struct {
	layout string
	length length
}{
	{"2006 1 2", day}, {"2006 1", month}, {"2006", year},
	{"Jan 2 2006", day}, {"2 Jan 2006", day}, {"Jan 2006", month}, {"Jan 2", day}, {"2 Jan", day}, {"Jan", month},
	{"January 2 2006", day}, {"2 January 2006", day}, {"January 2006", month}, {"January 2", day}, {"2 January", day}, {"January", month},
}

func period(value string, now time.Time) (start, end protocol.TS, ok bool) {
	date, lasts, ok := firstDay(value, time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC))
	return startOfDay(date, now.Location()), startOfDay(date.AddDate(lasts.years, lasts.months, lasts.days), now.Location()), ok
}

// firstDay works in UTC, where every day has a midnight. A date with no year, and a
// day of the week, is the latest one.
func firstDay(value string, today time.Time) (time.Time, length, bool) {
	for ago := range 7 {
		date := today.AddDate(0, 0, -ago)
		if ago == 0 && value == "today" || ago == 1 && value == "yesterday" || strings.EqualFold(value, date.Weekday().String()) {
			return date, day, true
		}
	}
	parts := strings.Join(strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune("-/., 年月日", r) }), " ")
	for _, l := range dateLayouts {
		date, err := time.Parse(l.layout, parts)
		if err != nil {
			continue
		}
		if !strings.Contains(l.layout, "2006") {
			if date = date.AddDate(today.Year(), 0, 0); date.After(today) {
				date = date.AddDate(-1, 0, 0)
			}
		}
		return date, l.length, true
	}
	// Where both readings are dates, those who write dots put the day first, and
	// those who write slashes disagree, so the date must be plain either way.
	dayFirst, dayErr := time.Parse("2 1 2006", parts)
	monthFirst, monthErr := time.Parse("1 2 2006", parts)
	if dayErr == nil && (monthErr != nil || dayFirst.Equal(monthFirst) || strings.Contains(value, ".")) {
		return dayFirst, day, true
	}
	return monthFirst, day, monthErr == nil && dayErr != nil
}

func startOfDay(date time.Time, zone *time.Location) protocol.TS {
	start := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
	if start.Day() != date.Day() { // the clocks skipped midnight
		_, start = start.ZoneBounds()
	}
	return protocol.TSOf(start)
}
