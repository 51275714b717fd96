package protocol

import (
	"testing"
	"time"
)

func TestDuration(t *testing.T) {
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

func TestDurationInJSON(t *testing.T) {
	for text, want := range map[string]string{`"24h"`: `"1d"`, `90`: `"1m30s"`, `"Never"`: `"never"`, `0`: `"never"`, `-1`: "", `1e30`: "", `true`: ""} {
		var got Duration
		err := UnmarshalRequest([]byte(text), &got)
		if written, _ := Marshal(got); (err != nil) != (want == "") || (err == nil && string(written) != want) {
			t.Errorf("%s = %s, %v; want %s", text, written, err, want)
		}
	}
}

func FuzzDuration(f *testing.F) {
	f.Add("30d")
	f.Add("292y")
	f.Fuzz(func(t *testing.T, text string) {
		var got Duration
		if got.UnmarshalText([]byte(text)) != nil {
			return
		}
		var again Duration
		if err := again.UnmarshalText([]byte(got.String())); got < 0 || again != got || err != nil {
			t.Errorf("%q was accepted as %v, which reads back as %v, %v", text, got, again, err)
		}
	})
}
