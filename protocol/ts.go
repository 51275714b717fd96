package protocol

import (
	"strconv"
	"strings"
	"time"
)

// TS is an event's id and time: microseconds since 1970, written as a string
// such as "1798873457.000100". It is unique in its channel and rises with seq.
type TS int64

const (
	microsPerSecond = 1_000_000
	fractionDigits  = 6
	// maxSecondsDigits keeps a parsed TS far from overflow.
	maxSecondsDigits = 12
)

// TSOf returns the TS of a moment.
func TSOf(t time.Time) TS { return TS(t.UnixMicro()) }

// ParseTS reads Unix seconds with up to six decimals.
func ParseTS(s string) (TS, error) {
	seconds, fraction, dotted := strings.Cut(s, ".")
	if seconds != "" && len(seconds) <= maxSecondsDigits && len(fraction) <= fractionDigits && (fraction != "" || !dotted) {
		digits := seconds + fraction + "000000"[len(fraction):]
		if micros, err := strconv.ParseUint(digits, 10, 63); err == nil {
			return TS(micros), nil
		}
	}
	return 0, Errorf(CodeInvalidArgument, `%.40q is not a ts such as "1798873457.000100"`, s)
}

// Time returns the moment that t names.
func (t TS) Time() time.Time { return time.UnixMicro(int64(t)) }

func (t TS) String() string { return string(t.appendTo(nil)) }

// AppendText implements [encoding.TextAppender].
func (t TS) AppendText(b []byte) ([]byte, error) { return t.appendTo(b), nil }

// MarshalText implements [encoding.TextMarshaler].
func (t TS) MarshalText() ([]byte, error) { return t.appendTo(nil), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *TS) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTS(string(text))
	return err
}

func (t TS) appendTo(b []byte) []byte {
	b = strconv.AppendInt(b, int64(t)/microsPerSecond, 10)
	// The added million pads the fraction with zeros; its 1 becomes the point.
	point := len(b)
	b = strconv.AppendInt(b, microsPerSecond+int64(t)%microsPerSecond, 10)
	b[point] = '.'
	return b
}
