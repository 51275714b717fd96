package protocol

import (
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Duration is a length of time, written as "90s", "1h30m", "30d" or "7y", or in JSON
// also as a number of seconds. A day is 24 hours and a year 365 days.
type Duration time.Duration

// Never is the Duration written "never".
const Never Duration = 0

func (d Duration) String() string {
	switch length := time.Duration(d); {
	case d == Never:
		return "never"
	case length%day == 0:
		return strconv.FormatInt(int64(length/day), 10) + "d"
	default:
		return length.String()
	}
}

// Microseconds returns the length in the unit of a [TS].
func (d Duration) Microseconds() int64 { return time.Duration(d).Microseconds() }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	plain := strings.ToLower(strings.TrimSpace(string(text)))
	parsed, ok := parseDuration(plain)
	if plain != Never.String() && (!ok || parsed <= 0) {
		return Errorf(CodeInvalidArgument, "%.40q is not a length of time such as 90s, 15m, 24h, 30d or 1y", text)
	}
	*d = Duration(parsed)
	return nil
}

// UnmarshalJSON takes a string, or a number of seconds.
func (d *Duration) UnmarshalJSON(value []byte) error {
	text := string(value) + "s"
	if text == "0s" || text == "nulls" {
		text = Never.String()
	}
	if RawJSON(value).Kind() == '"' {
		if err := Unmarshal(value, &text); err != nil {
			return err
		}
	}
	return d.UnmarshalText([]byte(text))
}

func parseDuration(text string) (time.Duration, bool) {
	for suffix, unit := range map[string]time.Duration{"d": day, "y": 365 * day} {
		if number, ok := strings.CutSuffix(text, suffix); ok {
			count, err := strconv.ParseUint(number, 10, 63)
			return time.Duration(count) * unit, err == nil && count <= uint64(math.MaxInt64/unit)
		}
	}
	parsed, err := time.ParseDuration(text)
	return parsed, err == nil
}
