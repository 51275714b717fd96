package dates

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

// length is how long a period lasts.
type length struct{ years, months, days int }

var day, month, year = length{days: 1}, length{months: 1}, length{years: 1}

// dateLayouts are written with spaces for the punctuation between their parts.
var dateLayouts = []struct {
	layout string
	length length
}{
	{"2006 1 2", day}, {"20060102", day}, {"2006 1", month}, {"1 2006", month}, {"2006", year},
	{"Jan 2 2006", day}, {"2 Jan 2006", day}, {"Jan 2006", month}, {"Jan 2", day}, {"2 Jan", day}, {"Jan", month},
	{"January 2 2006", day}, {"2 January 2006", day}, {"January 2006", month}, {"January 2", day}, {"2 January", day}, {"January", month},
}

var ordinalPattern = regexp.MustCompile(`(?i)\b(\d\d?)(st|nd|rd|th)\b`)

func period(typed string, now time.Time) (Span, error) {
	date, lasts, err := firstDay(typed, now)
	next := date.AddDate(lasts.years, lasts.months, lasts.days)
	span := Span{startOfDay(date, now.Location()), startOfDay(next, now.Location()) - 1}
	if err == nil && span.Last < span.First {
		err = fmt.Errorf("never happened in %s", now.Location())
	}
	return span, err
}

// firstDay works in UTC, where every day has a midnight. A date with no year, and a
// day of the week, is the latest one.
func firstDay(typed string, now time.Time) (time.Time, length, error) {
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)
	for ago := range 7 {
		date := today.AddDate(0, 0, -ago)
		if ago == 0 && strings.EqualFold(typed, "today") || ago == 1 && strings.EqualFold(typed, "yesterday") || strings.EqualFold(typed, date.Weekday().String()) {
			return date, day, nil
		}
	}
	isPunctuation := func(r rune) bool { return strings.ContainsRune("-/., 年月日", r) }
	parts := strings.Join(strings.FieldsFunc(ordinalPattern.ReplaceAllString(typed, "$1"), isPunctuation), " ")
	for _, l := range dateLayouts {
		date, err := time.Parse(l.layout, parts)
		if err != nil {
			continue
		}
		if !strings.Contains(l.layout, "2006") {
			date = latest(date, today)
		}
		return date, l.length, nil
	}
	// Where both readings are dates, those who write dots put the day first, and
	// those who write slashes disagree, so the date must be plain either way.
	dayFirst, dayErr := time.Parse("2 1 2006", parts)
	monthFirst, monthErr := time.Parse("1 2 2006", parts)
	switch {
	case dayErr == nil && (monthErr != nil || dayFirst.Equal(monthFirst) || strings.Contains(typed, ".")):
		return dayFirst, day, nil //nolint:nilerr // the other reading need not be a date
	case dayErr == nil:
		return dayFirst, day, fmt.Errorf("is ambiguous: write %s for %s, or %s for %s",
			dayFirst.Format(time.DateOnly), dayFirst.Format("2 January"), monthFirst.Format(time.DateOnly), monthFirst.Format("2 January"))
	case monthErr == nil:
		return monthFirst, day, nil
	}
	return today, day, errUnknown
}

// latest returns the last time up to today that a date of the year 0 came round.
func latest(date, today time.Time) time.Time {
	for y := today.Year(); ; y-- {
		if then := date.AddDate(y, 0, 0); then.Day() == date.Day() && !then.After(today) {
			return then
		}
	}
}

func startOfDay(date time.Time, zone *time.Location) protocol.TS {
	start := time.Date(date.Year(), date.Month(), date.Day(), 0, 0, 0, 0, zone)
	if start.Day() == date.AddDate(0, 0, -1).Day() { // the clocks skipped midnight
		_, start = start.ZoneBounds()
	}
	return protocol.TSOf(start)
}
