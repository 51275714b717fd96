// Package dates reads dates and times as people type them.
//
// Invariant: nothing is guessed. What can be read in two ways is refused with the cause.
package dates

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no time zones of its own

	"github.com/dunlin-im/dunlin/protocol"
)

const maxTypedBytes = 100

var errUnknown = errors.New("is not a date such as 2027-01-31, a time such as 2027-01-31 14:30, or a ts")

// Span is the first and the last microsecond that a date or time means: all of a year,
// a month, a day, a minute or a second, or one moment. Before 1970 they are negative.
type Span struct{ First, Last protocol.TS }

// Zone reads a time zone from the named field: a name such as Europe/Paris, an offset
// such as -05:00, or nothing for UTC.
func Zone(field, name string) (*time.Location, error) {
	if zone, ok := fixedZone(name); ok {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "%s %.40q is not a name such as Europe/Paris, or an offset such as -05:00", field, name)
	}
	return zone, nil
}

func fixedZone(name string) (*time.Location, bool) {
	switch strings.ToUpper(name) {
	case "Z", "UTC", "GMT":
		return time.UTC, true
	}
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if at, err := time.Parse(layout, name); err == nil {
			_, offset := at.Zone()
			return time.FixedZone(name, offset), true
		}
	}
	return nil, false
}

// Parse reads a date, a date and time, or a ts from the named field. It is in now's
// zone, unless it gives an offset. A date with no year is the latest one up to now.
func Parse(field, typed string, now time.Time) (Span, error) {
	span, err := Span{}, errUnknown
	if len(typed) <= maxTypedBytes {
		span, err = parse(strings.Join(strings.Fields(typed), " "), now)
	}
	if err != nil {
		return Span{}, protocol.Errorf(protocol.CodeInvalidArgument, "%s %.40q %v", field, typed, err)
	}
	return span, nil
}

// Period reads a day, a month or a year, and reports whether typed is one.
func Period(typed string, now time.Time) (Span, bool) {
	span, err := period(typed, now)
	return span, err == nil
}

var (
	// A shorter number is more likely part of a date than a moment in 1970.
	tsPattern   = regexp.MustCompile(`^(\d{9,}(\.\d+)?|\d+\.\d{6})$`)
	timePattern = regexp.MustCompile(`(?i)^(.+?)(?:T|,? at |,? )(\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?: ?[ap]m)?) ?(z|utc|gmt|[-+][\d:]+)?$`)
)

func parse(typed string, now time.Time) (Span, error) {
	if ts, err := protocol.ParseTS(typed); err == nil && tsPattern.MatchString(typed) {
		return Span{ts, ts}, nil
	}
	parts := timePattern.FindStringSubmatch(typed)
	if parts == nil {
		return period(typed, now)
	}
	date, lasts, err := firstDay(parts[1], now)
	if err != nil {
		return Span{}, err
	}
	sinceMidnight, precision, isClock := clock(parts[2])
	zone, isZone := now.Location(), true
	if parts[3] != "" {
		zone, isZone = fixedZone(parts[3])
	}
	if lasts != day || !isClock || !isZone {
		return Span{}, errUnknown
	}
	at, err := onWallClock(date.Add(sinceMidnight), zone)
	return Span{protocol.TSOf(at), protocol.TSOf(at.Add(precision)) - 1}, err
}

// clock reads a time of day, and says how finely it was given.
func clock(typed string) (sinceMidnight, precision time.Duration, ok bool) {
	switch {
	case strings.Contains(typed, "."):
		precision = time.Microsecond
	case strings.Count(typed, ":") == 2:
		precision = time.Second
	default:
		precision = time.Minute
	}
	for _, layout := range []string{"15:04", "15:04:05", "3:04PM", "3:04:05PM"} {
		if at, err := time.Parse(layout, strings.ToUpper(strings.ReplaceAll(typed, " ", ""))); err == nil {
			return at.Sub(time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)), precision, true
		}
	}
	return 0, 0, false
}

// onWallClock returns the one moment at which the clocks of a zone read as wall does in UTC.
func onWallClock(wall time.Time, zone *time.Location) (found time.Time, _ error) {
	readings := 0
	for _, near := range []time.Time{wall.AddDate(0, 0, -1), wall.AddDate(0, 0, 1)} {
		_, offset := near.In(zone).Zone()
		at := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := at.Zone(); actual == offset && (readings == 0 || !at.Equal(found)) {
			found, readings = at, readings+1
		}
	}
	switch readings {
	case 0:
		return found, fmt.Errorf("never happened in %s, where the clocks went forward", zone)
	case 1:
		return found, nil
	default:
		return found, fmt.Errorf("is ambiguous: it happened twice in %s, where the clocks went back; add an offset such as %s", zone, found.Format("-07:00"))
	}
}
