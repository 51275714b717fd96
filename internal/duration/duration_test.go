package duration

import (
	"testing"
	"time"
)

func TestUnmarshalText(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "30D": 30 * day, "7y": 7 * 365 * day,
		"": 0, "5": 0, "0s": 0, "-1h": 0, "d": 0, "1.5d": 0, "999y": 0, "1w": 0,
	} {
		var got Duration
		if err := got.UnmarshalText([]byte(text)); time.Duration(got) != want || (err != nil) != (want == 0) {
			t.Errorf("%q = %v, %v; want %v", text, time.Duration(got), err, want)
		}
	}
}

func FuzzUnmarshalText(f *testing.F) {
	f.Add("30d")
	f.Add("292y")
	f.Fuzz(func(t *testing.T, text string) {
		var got Duration
		if err := got.UnmarshalText([]byte(text)); err == nil && got <= 0 {
			t.Errorf("%q was accepted as %v", text, time.Duration(got))
		}
	})
}
