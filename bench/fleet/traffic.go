package main

import (
	"slices"
	"sync/atomic"

	metrics "github.com/hashicorp/go-metrics"
)

// traffic sums what memberlist says that all the nodes have sent, without IP's headers.
type traffic struct {
	metrics.BlackholeSink
	bytes, packets atomic.Int64
}

func countTraffic() (*traffic, error) {
	t := new(traffic)
	_, err := metrics.NewGlobal(&metrics.Config{FilterDefault: true, TimerGranularity: 1}, t)
	return t, err
}

// IncrCounterWithLabels implements [metrics.MetricSink].
func (t *traffic) IncrCounterWithLabels(key []string, value float32, _ []metrics.Label) {
	datagram := slices.Equal(key, []string{"memberlist", "udp", "sent"})
	if datagram {
		t.packets.Add(1)
	}
	if datagram || slices.Equal(key, []string{"memberlist", "tcp", "sent"}) {
		t.bytes.Add(int64(value))
	}
}
