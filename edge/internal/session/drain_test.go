package session

import (
	"testing"
	"time"
)

func TestDrainGap(t *testing.T) {
	for _, tt := range []struct {
		name         string
		sessions     int
		spread, want time.Duration
	}{
		{"many sessions share the spread", 100_000, 10 * time.Second, 100 * time.Microsecond},
		{"a few leave sooner", 5, time.Minute, maxDrainGap},
		{"no spread closes all at once", 5, 0, 0},
		{"there may be none", 0, time.Minute, maxDrainGap},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := drainGap(tt.sessions, tt.spread); got != tt.want {
				t.Errorf("drainGap(%d, %v) = %v, want %v", tt.sessions, tt.spread, got, tt.want)
			}
		})
	}
}
