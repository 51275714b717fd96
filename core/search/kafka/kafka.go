// Package kafka carries a region's events from its cores to its index, through a topic
// that other programs may read too. docs/search-cluster.md describes the records.
//
// Invariant: a change that Publish accepted reaches the index. An offset is committed
// only once the index has its record, and if Kafka loses a record before that, the
// index is rebuilt from history.
package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/dunlin-im/dunlin/core/search"
	"github.com/dunlin-im/dunlin/core/store"
)

// callTimeout bounds one publication, or one look at the topic.
const callTimeout = 15 * time.Second

var validTopic = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,248}$`)

// Mechanism is a way to sign in by SASL.
type Mechanism string

// The mechanisms.
const (
	Plain       Mechanism = "plain"
	ScramSHA256 Mechanism = "scram-sha-256"
	ScramSHA512 Mechanism = "scram-sha-512"
)

// Config describes a region's topic, and what its records are for.
type Config struct {
	// Brokers holds the HOST:PORT of some of them.
	Brokers []string
	// TLS is nil for none.
	TLS *tls.Config
	// Mechanism counts only if there is a User.
	Mechanism      Mechanism
	User, Password string

	Topic, Group string
	// Partitions and Retention count only for a topic that has to be created.
	Partitions int32
	Retention  time.Duration
	// Region is put in each record. Another region's are not indexed.
	Region string

	// Index takes what the group consumes.
	Index search.Sink
	// Rebuild returns nil once the index is bound to be rebuilt from history as it now is.
	Rebuild func(context.Context) error
	// Registry is the region's own. It outlasts a loss of Kafka's data, and so reveals one.
	Registry store.Registry
	Logger   *slog.Logger
}

// Queue is a [search.Sink], and one member of the group that consumes it.
type Queue struct {
	config  Config
	options []kgo.Opt

	stop      context.CancelFunc
	consuming sync.WaitGroup
	// warned is when the consumer last logged each kind of trouble.
	warned map[string]time.Time
	// handling is when the oldest record being indexed was written, or nil.
	handling atomic.Pointer[time.Time]
	// prober is nil without telemetry.
	prober *kgo.Client

	mu sync.Mutex // guards the field below
	// producer is nil until it is needed, and after a failure.
	producer *producer
}

// Start checks the config and consumes in the background. Kafka need not be up.
func Start(config Config) (*Queue, error) {
	switch {
	case !validTopic.MatchString(config.Topic):
		return nil, fmt.Errorf("the Kafka topic %q must be 1 to 249 letters, digits, dots, hyphens and underscores", config.Topic)
	case config.Partitions < 1:
		return nil, errors.New("the Kafka topic needs at least one partition")
	case config.Retention < time.Minute:
		return nil, errors.New("the Kafka topic's retention must be bounded, and at least a minute")
	case (config.User == "") != (config.Password == ""):
		return nil, errors.New("the Kafka user and password go together")
	}
	q := &Queue{config: config, warned: map[string]time.Time{}, options: []kgo.Opt{
		kgo.SeedBrokers(config.Brokers...), kgo.ClientID("dunlin"), kgo.DialTLSConfig(config.TLS),
		kgo.DisableClientMetrics(), kgo.MetadataMinAge(250 * time.Millisecond),
	}}
	if config.User != "" {
		mechanism, err := config.mechanism()
		if err != nil {
			return nil, err
		}
		q.options = append(q.options, kgo.SASL(mechanism))
	}
	if err := kgo.ValidateOpts(q.options...); err != nil {
		return nil, fmt.Errorf("the Kafka brokers: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	q.stop = stop
	q.consuming.Go(func() { q.keepTrying(ctx, "consume from Kafka", q.consume) })
	return q, nil
}

// Close leaves the group. No call of Publish may be in progress, or follow.
func (q *Queue) Close() error {
	q.stop()
	q.consuming.Wait()
	q.discard(q.producer)
	if q.prober != nil {
		q.prober.Close()
	}
	return nil
}

func (c Config) mechanism() (sasl.Mechanism, error) {
	switch c.Mechanism {
	case Plain:
		return plain.Auth{User: c.User, Pass: c.Password}.AsMechanism(), nil
	case ScramSHA256:
		return scram.Auth{User: c.User, Pass: c.Password}.AsSha256Mechanism(), nil
	case ScramSHA512:
		return scram.Auth{User: c.User, Pass: c.Password}.AsSha512Mechanism(), nil
	}
	return nil, fmt.Errorf("the SASL mechanism is %s, %s or %s, not %q", Plain, ScramSHA256, ScramSHA512, c.Mechanism)
}

func (q *Queue) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(q.options, options)...)
}
