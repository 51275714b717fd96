package measure

import (
	"testing"
	"time"
)

func TestPercentile(t *testing.T) {
	var hundred Latencies
	for i := range time.Duration(100) {
		hundred = append(hundred, 100-i)
	}
	for _, tt := range []struct {
		name    string
		samples Latencies
		p       int
		want    time.Duration
	}{
		{"the median", hundred, 50, 50},
		{"the tail", hundred, 99, 99},
		{"the tail of a few is their worst", Latencies{3, 1, 2}, 99, 3},
		{"none", nil, 50, 0},
	} {
		if got := tt.samples.Percentile(tt.p); got != tt.want {
			t.Errorf("%s: got %d, want %d", tt.name, got, tt.want)
		}
	}
}
