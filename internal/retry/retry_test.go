package retry

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestBackoffDoublesUpToItsCap(t *testing.T) {
	for failures, least := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 4: 8 * time.Second, 1 << 30: time.Minute} {
		if got := Backoff(time.Second, time.Minute, failures); got < least || got > least+least/4 {
			t.Errorf("after %d failures the wait is %v, want %v or up to a quarter more", failures, got, least)
		}
	}
}

func TestAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		date := func(from time.Duration) string { return time.Now().Add(from).UTC().Format(http.TimeFormat) }
		for value, want := range map[string]time.Duration{
			"120": 2 * time.Minute, date(time.Hour): time.Hour, date(-time.Hour): 0, "": 0, "-1": 0, "soon": 0, "99999999999999999999": 0,
		} {
			if got := After(http.Header{"Retry-After": {value}}); got != want {
				t.Errorf("Retry-After: %s gives %v, want %v", value, got, want)
			}
		}
	})
}
