package load

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/measure"
)

func TestAPercentileIsRoundedUpByUnderOnePercent(t *testing.T) {
	var histogram Histogram
	var exact measure.Latencies
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		sample := time.Duration(random.Int64N(1 << random.IntN(38)))
		histogram.Add(sample)
		exact = append(exact, sample)
	}
	for p := 1; p <= 100; p++ {
		if got, want := histogram.Percentile(float64(p)), exact.Percentile(p); got < want || got > want+want/100 {
			t.Errorf("p%d is %v, want %v", p, got, want)
		}
	}
	if got := histogram.AtLeast(exact[len(exact)-20]); got < 20 || got > 22 {
		t.Errorf("%d reach the 20th longest", got)
	}
}
