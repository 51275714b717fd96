package query

import (
	"cmp"
	"math"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no time zones of its own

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

// Zone reads a time zone: a name such as Europe/Paris, an offset such as -05:00, or
// nothing for UTC.
func Zone(name string) (*time.Location, error) {
	if at, err := time.Parse("-07:00", name); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(name, offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "time_zone %.40q is not a name such as Europe/Paris, or an offset such as -05:00", name)
	}
	return zone, nil
}

// Range returns the filter for a request's date_range.
func Range(r protocol.DateRange, now time.Time) (index.Query, error) {
	from, _, fromErr := moment("date_range.from", cmp.Or(r.From, "0.0"), now)
	_, before, toErr := moment("date_range.to", cmp.Or(r.To, "9999"), now)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	if from >= before {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "date_range.from is later than date_range.to")
	}
	return index.Between{From: from, Before: before}, nil
}

// moment returns when a date, a time or a ts starts, and the first ts after it.
func moment(field, value string, now time.Time) (start, end protocol.TS, err error) {
	if start, end, ok := period(value, now); ok {
		return start, end, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime} {
		if at, err := time.ParseInLocation(layout, value, now.Location()); err == nil {
			return protocol.TSOf(at), protocol.TSOf(at) + 1, nil
		}
	}
	if ts, err := protocol.ParseTS(value); err == nil {
		return ts, ts + 1, nil
	}
	return 0, 0, protocol.Errorf(protocol.CodeInvalidArgument, "%s %.40q is not a date such as 2027-01-31, a time in RFC 3339, or a ts", field, value)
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
