package telemetry

import (
	"errors"
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dunlin-im/dunlin/protocol"
)

// other stands for a label's value that is not one of those declared.
const other = "other"

// register returns the instrument that the node already has of that name, if it has one.
func register[C prometheus.Collector](n *Node, instrument C) C {
	err := n.registry.Register(instrument)
	if already, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		return already.ExistingCollector.(C)
	} else if err != nil {
		panic(err) // two packages disagree about a metric
	}
	return instrument
}

// Counter is a total that only rises.
type Counter struct{ total prometheus.Counter }

// Counter adds one.
func (n *Node) Counter(name, help string) Counter { return n.counter(name, help, nil) }

func (n *Node) counter(name, help string, labels prometheus.Labels) Counter {
	if n == nil {
		return Counter{}
	}
	return Counter{register(n, prometheus.NewCounter(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help, ConstLabels: labels}))}
}

// Add takes no lock.
func (c Counter) Add(amount float64) {
	if c.total != nil {
		c.total.Add(amount)
	}
}

// Counters is a counter for each value of a label. All exist from the start, so a rate
// sees the first rise.
type Counters[V ~string] map[V]Counter

// NewCounters adds them, and one for any other value.
func NewCounters[V ~string](n *Node, name, help, label string, values ...V) Counters[V] {
	return NewCountersOf(n, name, help, nil, label, values...)
}

// NewCountersOf is NewCounters for the part of a metric that has some more labels.
func NewCountersOf[V ~string](n *Node, name, help string, part Labels, label string, values ...V) Counters[V] {
	if n == nil {
		return nil
	}
	counters := make(Counters[V])
	for _, value := range append([]V{other}, values...) {
		counters[value] = n.counter(name, help, with(part, label, string(value)))
	}
	return counters
}

// Labels gives labels their values.
type Labels = prometheus.Labels

// Count adds one.
func (c Counters[V]) Count(value V) {
	if c == nil {
		return
	}
	counter, declared := c[value]
	if !declared {
		counter = c[other]
	}
	counter.Add(1)
}

// Errors counts the refusals that one part of a node gives clients.
func (n *Node) Errors(source string) Counters[protocol.Code] {
	if n == nil {
		return nil
	}
	var codes []protocol.Code
	for _, info := range protocol.Codes() {
		codes = append(codes, info.Code)
	}
	return NewCountersOf(n, "errors_total", "Refusals given to clients.", Labels{"source": source}, "code", codes...)
}

// Histogram is the spread of some quantity.
type Histogram struct{ spread *prometheus.HistogramVec }

// Histogram adds one. With labels, each series appears at its first observation.
func (n *Node) Histogram(name, help string, buckets []float64, labels ...string) Histogram {
	if n == nil {
		return Histogram{}
	}
	spread := register(n, prometheus.NewHistogramVec(prometheus.HistogramOpts{Namespace: namespace, Name: name, Help: help, Buckets: buckets}, labels))
	if len(labels) == 0 {
		spread.WithLabelValues()
	}
	return Histogram{spread}
}

// Latencies returns buckets for seconds.
func Latencies() []float64 {
	return []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 20}
}

// Observe notes one value.
func (h Histogram) Observe(value float64, labels ...string) {
	if h.spread != nil {
		h.spread.WithLabelValues(labels...).Observe(value)
	}
}

// Start reads the clock, unless telemetry is off.
func (h Histogram) Start() (began time.Time) {
	if h.spread != nil {
		began = time.Now()
	}
	return began
}

// Since notes the seconds since Start.
func (h Histogram) Since(began time.Time, labels ...string) {
	if h.spread != nil {
		h.Observe(time.Since(began).Seconds(), labels...)
	}
}

// Outcomes counts the tries of something that works or fails.
type Outcomes struct{ ok, failed Counter }

// Outcomes adds a counter with the label outcome.
func (n *Node) Outcomes(name, help string) Outcomes { return n.OutcomesOf(name, help, nil) }

// OutcomesOf is Outcomes for the part of a metric that has some more labels.
func (n *Node) OutcomesOf(name, help string, part Labels) Outcomes {
	return Outcomes{n.counter(name, help, with(part, "outcome", "ok")), n.counter(name, help, with(part, "outcome", "failed"))}
}

// Count adds one try.
func (o Outcomes) Count(err error) {
	if err == nil {
		o.ok.Add(1)
	} else {
		o.failed.Add(1)
	}
}

func with(part Labels, label, value string) Labels {
	labels := Labels{label: value}
	maps.Copy(labels, part)
	return labels
}
