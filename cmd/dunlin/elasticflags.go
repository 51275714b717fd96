package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/search"
	"github.com/dunlin-im/dunlin/core/search/elastic"
	"github.com/dunlin-im/dunlin/core/search/kafka"
	"github.com/dunlin-im/dunlin/protocol"
)

// elasticFlags say where a search server is, and the Kafka that feeds it.
type elasticFlags struct {
	Elasticsearch         []string `placeholder:"URL" group:"Search" help:"Nodes of Elasticsearch 8 or OpenSearch, to keep the index in. A cluster has no search without them."`
	ElasticsearchPrefix   string   `placeholder:"NAME" group:"Search" help:"The start of the names of the region's indices. By default, its keyspace."`
	ElasticsearchShards   int      `default:"1" group:"Search" help:"The primary shards in each new month's index."`
	ElasticsearchUser     string   `placeholder:"NAME" group:"Search" help:"The user to log in as."`
	ElasticsearchPassword string   `placeholder:"SECRET" group:"Search" help:"Its password. Prefer the variable: other users can see a flag."`
	ElasticsearchAPIKey   string   `name:"elasticsearch-api-key" placeholder:"SECRET" group:"Search" help:"An encoded API key, in place of a user."`
	ElasticsearchCA       string   `placeholder:"FILE" group:"Search" help:"PEM roots to trust instead of the system's."`

	Kafka           []string          `placeholder:"HOST:PORT" group:"Search" help:"Some Kafka brokers, to carry events to the search server. Without them, cores index directly."`
	KafkaTopic      string            `placeholder:"NAME" group:"Search" help:"The region's topic, which is created if need be (PREFIX-events)."`
	KafkaPartitions int32             `default:"16" group:"Search" help:"The partitions of a topic that has to be created."`
	KafkaRetention  protocol.Duration `default:"24h" placeholder:"DURATION" group:"Search" help:"How long such a topic keeps events, deleted messages included (${default})."`
	KafkaSASL       kafka.Mechanism   `default:"scram-sha-512" enum:"plain,scram-sha-256,scram-sha-512" group:"Search" help:"How --kafka-user logs in: ${enum}."`
	KafkaUser       string            `placeholder:"NAME" group:"Search" help:"The user to log in as."`
	KafkaPassword   string            `placeholder:"SECRET" group:"Search" help:"Its password. Prefer the variable."`
	KafkaTLS        bool              `group:"Search" help:"Use TLS. Any of the three files implies it."`
	KafkaCA         string            `placeholder:"FILE" group:"Search" help:"PEM roots to trust instead of the system's."`
	KafkaCert       string            `placeholder:"FILE" group:"Search" help:"A PEM client certificate."`
	KafkaKey        string            `placeholder:"FILE" group:"Search" help:"Its PEM key."`
}

// configureElastic sets the engine, and perhaps the sink, if a search server is named.
// It waits for neither server.
func (f *elasticFlags) configureElastic(at *site, config *core.Config) error {
	if len(f.Elasticsearch) == 0 {
		if len(f.Kafka) > 0 {
			return errors.New("--kafka carries events to a search server: name one with --elasticsearch")
		}
		return nil
	}
	if f.ElasticsearchShards < 1 || f.ElasticsearchShards > maxShards {
		return fmt.Errorf("--elasticsearch-shards must be from 1 to %d", maxShards)
	}
	security, err := clientTLS(f.ElasticsearchCA, "", "")
	if err != nil {
		return fmt.Errorf("--elasticsearch-ca: %w", err)
	}
	prefix := "dunlin"
	if at.storage != nil {
		prefix = at.storage.keyspace(at.region)
	}
	prefix = cmp.Or(f.ElasticsearchPrefix, prefix)
	engine, err := elastic.New(elastic.Config{
		URLs: f.Elasticsearch, Prefix: prefix, Shards: f.ElasticsearchShards, TLS: security,
		User: f.ElasticsearchUser, Password: f.ElasticsearchPassword, APIKey: f.ElasticsearchAPIKey,
	})
	if err != nil {
		return err
	}
	config.Search.Engine, at.closers = engine, append(at.closers, engine.Close)
	if len(f.Kafka) == 0 {
		return nil
	}
	return f.configureKafka(prefix, at, config)
}

func (f *elasticFlags) configureKafka(prefix string, at *site, config *core.Config) error {
	security, err := clientTLS(f.KafkaCA, f.KafkaCert, f.KafkaKey)
	if err != nil {
		return fmt.Errorf("the certificates for Kafka: %w", err)
	}
	if f.KafkaTLS && security == nil {
		security = &tls.Config{}
	}
	registry := config.Store
	settings := kafka.Config{
		Brokers: f.Kafka, TLS: security, Mechanism: f.KafkaSASL, User: f.KafkaUser, Password: f.KafkaPassword,
		Topic: cmp.Or(f.KafkaTopic, prefix+"-events"), Group: prefix + "-search", Region: at.region,
		Partitions: f.KafkaPartitions, Retention: time.Duration(f.KafkaRetention),
		Rebuild:  func(ctx context.Context) error { return search.Rebuild(ctx, registry) },
		Registry: registry, Logger: at.logger,
	}
	config.Search.Queue = func(writer search.Writer) (search.Sink, error) {
		settings.Index = writer
		queue, err := kafka.Start(settings)
		if err == nil {
			at.closers = append(at.closers, queue.Close)
			err = queue.Measure(config.Telemetry)
		}
		return queue, err
	}
	return nil
}

// clientTLS returns nil if no file is named.
func clientTLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	if caFile+certFile+keyFile == "" {
		return nil, nil
	}
	config := &tls.Config{}
	if caFile != "" {
		roots, err := os.ReadFile(caFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("%s holds no certificate", caFile)
		}
	}
	if (certFile == "") != (keyFile == "") {
		return nil, errors.New("a client certificate and its key go together")
	} else if certFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
