package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/cassandrastore"
	"github.com/dunlin-im/dunlin/core/store/rediscache"
)

// cassandraFlags say where a region's data is.
type cassandraFlags struct {
	Cassandra            []string `required:"" placeholder:"HOST[:PORT]" group:"Storage" help:"Some of the region's Cassandra nodes."`
	CassandraKeyspace    string   `placeholder:"NAME" group:"Storage" help:"The region's keyspace, which is created if need be (dunlin_REGION)."`
	CassandraDatacenter  string   `placeholder:"NAME" group:"Storage" help:"The one datacenter to use. By default, that of --cassandra."`
	CassandraReplication int      `default:"3" group:"Storage" help:"The copies in a keyspace that has to be created."`
	CassandraUser        string   `placeholder:"NAME" group:"Storage" help:"The role to log in as."`
	CassandraPassword    string   `placeholder:"SECRET" group:"Storage" help:"Its password. Prefer the variable: other users can see a flag."`
	CassandraTLS         bool     `group:"Storage" help:"Use TLS. Any of the three files implies it."`
	CassandraCA          string   `placeholder:"FILE" group:"Storage" help:"PEM roots to trust instead of the system's."`
	CassandraCert        string   `placeholder:"FILE" group:"Storage" help:"A PEM client certificate."`
	CassandraKey         string   `placeholder:"FILE" group:"Storage" help:"Its PEM key."`
	AcceptLostAcks       bool     `group:"Storage" help:"Serve even if Cassandra's commitlog_sync lets a loss of power take acknowledged messages."`
}

// storageFlags add a core's cache.
type storageFlags struct {
	cassandraFlags
	Redis   string `secret:"" placeholder:"URL" group:"Storage" help:"Presence, and a cache of heads and read cursors: redis://, redis+sentinel:// or redis+cluster://, or rediss for TLS."`
	RedisCA string `placeholder:"FILE" group:"Storage" help:"PEM roots to trust instead of the system's."`
}

func (f *cassandraFlags) keyspace(region string) string {
	return cmp.Or(f.CassandraKeyspace, "dunlin_"+strings.ReplaceAll(region, "-", "_"))
}

func (f *storageFlags) redis(region string, logger *slog.Logger) rediscache.Config {
	return rediscache.Config{URL: f.Redis, CAFile: f.RedisCA, Prefix: f.keyspace(region), Logger: logger}
}

func (f *cassandraFlags) openCassandra(ctx context.Context, region string, logger *slog.Logger) (*cassandrastore.Store, error) {
	return cassandrastore.Open(ctx, cassandrastore.Config{
		Hosts: f.Cassandra, Keyspace: f.keyspace(region), Datacenter: f.CassandraDatacenter, Replication: f.CassandraReplication,
		Username: f.CassandraUser, Password: f.CassandraPassword,
		TLS: f.CassandraTLS, CAFile: f.CassandraCA, CertFile: f.CassandraCert, KeyFile: f.CassandraKey,
		AcceptLostAcks: f.AcceptLostAcks, Logger: logger,
	})
}

func (f *storageFlags) open(ctx context.Context, region string, logger *slog.Logger) (_ store.Store, closeAll func() error, _ error) {
	cassandra, err := f.openCassandra(ctx, region, logger)
	if err != nil {
		return nil, nil, err
	}
	if f.Redis == "" {
		return cassandra, cassandra.Close, nil
	}
	rediscache.SetDriverLogger(logger)
	cached, err := rediscache.Wrap(cassandra, f.redis(region, logger))
	if err != nil {
		return nil, nil, errors.Join(err, cassandra.Close())
	}
	return cached, func() error { return errors.Join(cached.Close(), cassandra.Close()) }, nil
}
