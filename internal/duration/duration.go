// Package duration reads lengths of time as people type them on a command line.
package duration

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// Duration is a positive length of time, such as "90s", "1h30m", "30d" or "7y".
// A day is 24 hours and a year 365 days.
type Duration time.Duration

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, ok := parse(strings.ToLower(strings.TrimSpace(string(text))))
	if !ok || parsed <= 0 {
		return fmt.Errorf("%.40q is not a length of time such as 90s, 15m, 24h, 30d or 1y", text)
	}
	*d = Duration(parsed)
	return nil
}

func parse(text string) (time.Duration, bool) {
	for suffix, unit := range map[string]time.Duration{"d": day, "y": 365 * day} {
		if number, ok := strings.CutSuffix(text, suffix); ok {
			count, err := strconv.ParseUint(number, 10, 63)
			return time.Duration(count) * unit, err == nil && count <= uint64(math.MaxInt64/unit)
		}
	}
	parsed, err := time.ParseDuration(text)
	return parsed, err == nil
}
