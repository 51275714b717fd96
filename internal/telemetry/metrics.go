package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// namespace starts the name of every metric.
const namespace = "dunlin"

// Emit reports one series, with a value for each of its metric's labels.
type Emit func(value float64, labels ...string)

// Gauge adds a metric that is read at each scrape. read must not wait for storage or the network.
func (n *Node) Gauge(name, help string, read func() float64) {
	n.Gauges(name, help, nil, func(emit Emit) { emit(read()) })
}

// Gauges is Gauge for a metric with labels.
func (n *Node) Gauges(name, help string, labels []string, read func(Emit)) {
	n.readAtScrape(prometheus.GaugeValue, name, help, labels, read)
}

// Totals is Gauges for counts that are kept anyway, and only rise.
func (n *Node) Totals(name, help string, labels []string, read func(Emit)) {
	n.readAtScrape(prometheus.CounterValue, name, help, labels, read)
}

// Lag adds how far one consumer of events is behind.
func (n *Node) Lag(consumer string, read func() time.Duration) {
	if n != nil {
		n.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Namespace: namespace, Name: "consumer_lag_seconds", ConstLabels: Labels{"consumer": consumer},
			Help: "The age of the oldest events that a consumer is working on, or 0 if it has caught up.",
		}, func() float64 { return max(read().Seconds(), 0) }))
	}
}

func (n *Node) readAtScrape(kind prometheus.ValueType, name, help string, labels []string, read func(Emit)) {
	if n != nil {
		n.registry.MustRegister(reading{prometheus.NewDesc(namespace+"_"+name, help, labels, nil), kind, read})
	}
}

// reading is a [prometheus.Collector] of one metric.
type reading struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(Emit)
}

func (r reading) Describe(to chan<- *prometheus.Desc) { to <- r.desc }

func (r reading) Collect(to chan<- prometheus.Metric) {
	r.read(func(value float64, labels ...string) {
		to <- prometheus.MustNewConstMetric(r.desc, r.kind, value, labels...)
	})
}
