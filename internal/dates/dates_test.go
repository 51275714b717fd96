package dates

import (
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
)

func newYorkNow(t testing.TB) time.Time {
	zone, err := Zone("zone", "America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	return time.Date(2027, time.March, 9, 22, 0, 0, 0, zone)
}

func TestParse(t *testing.T) {
	for _, tt := range []struct {
		first string
		lasts time.Duration
		typed []string
	}{
		{"2024-03-14T04:00:00Z", 24 * time.Hour, []string{"2024-03-14", " 2024/3/14 ", "14/03/2024", "3/14/2024", "14.3.2024", "20240314", "14-MAR-2024", "March 14th, 2024", "2024年3月14日"}},
		{"2024-03-10T05:00:00Z", 23 * time.Hour, []string{"2024-03-10", "10.03.2024"}},
		{"2024-02-01T05:00:00Z", 29 * 24 * time.Hour, []string{"2024-02", "feb 2024", "02/2024", "02.2024"}},
		{"2024-02-29T05:00:00Z", 24 * time.Hour, []string{"Feb 29"}},
		{"2024-01-01T05:00:00Z", 366 * 24 * time.Hour, []string{"2024"}},
		{"2027-03-08T05:00:00Z", 24 * time.Hour, []string{"Yesterday", "monday", "8 march"}},
		{"2024-03-14T18:30:00Z", time.Minute, []string{"2024-03-14 14:30", "3/14/2024 2:30 pm", "March 14, 2024 at 2:30\u202fPM", "2024-03-14 18:30 UTC", "2024-03-14T19:30+01"}},
		{"2024-03-14T18:30:05Z", time.Second, []string{"2024-03-14T14:30:05", "2024-03-14t18:30:05z", "2024-03-14 13:30:05 -0500"}},
		{"2024-03-14T18:30:05.25Z", time.Microsecond, []string{"2024-03-14T18:30:05.25Z", "1710441005.250000"}},
		{"2024-11-03T06:30:00Z", time.Minute, []string{"2024-11-03 01:30 -05:00"}},
	} {
		first, _ := time.Parse(time.RFC3339, tt.first)
		want := Span{protocol.TSOf(first), protocol.TSOf(first.Add(tt.lasts)) - 1}
		for _, typed := range tt.typed {
			if got, err := Parse("--to", typed, newYorkNow(t)); got != want || err != nil {
				t.Errorf("Parse(%q) = %v, %v; want %v", typed, got, err, want)
			}
		}
	}
}

func TestRefusalNamesTheCause(t *testing.T) {
	for typed, cause := range map[string]string{
		"03/04/2024":       "ambiguous: write 2024-04-03 for 3 April, or 2024-03-04 for 4 March",
		"03-04-2024 10:00": "ambiguous",
		"2024-11-03 01:30": "happened twice in America/New_York",
		"2024-03-10 02:30": "never happened",
		"03/04/24":         "is not a date",
		"2023-02-29":       "is not a date",
		"2024-03 10:00":    "is not a date",
		"2024-03-14 25:00": "is not a date",
		"45365":            "is not a date",
		"1710441005250":    "is not a date",
		"":                 "is not a date",
	} {
		if _, err := Parse("--to", typed, newYorkNow(t)); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "--to") {
			t.Errorf("Parse(%q) = %v, want an error that names --to and says %q", typed, err, cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"2024-03-14", "3/14/2024 2:30 pm", "1710441005.250000", "Feb 29", "0000-01-01T00:00:00.000000001+23:59"} {
		f.Add(seed)
	}
	now := newYorkNow(f)
	f.Fuzz(func(t *testing.T, typed string) {
		span, err := Parse("date", typed, now)
		if err != nil {
			return
		}
		if lasts := span.Last.Time().Sub(span.First.Time()); lasts < 0 || lasts > 367*24*time.Hour {
			t.Fatalf("Parse(%q) lasts %v", typed, lasts)
		}
		if again, err := Parse("date", span.Last.String(), now); span.Last >= 0 && (err != nil || again != Span{span.Last, span.Last}) {
			t.Fatalf("the end of %q reads back as %v, %v", typed, again, err)
		}
	})
}
