//go:build cluster

package e2e

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/core/store/cassandrastore"
	"github.com/dunlin-im/dunlin/core/store/rediscache"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
)

func TestMain(m *testing.M) { os.Exit(shared.Run(m)) }

func TestClusterOnCassandraAndRedis(t *testing.T) {
	runFeatures(t, true, clusterOnRealServers(t, shared.Cassandra(t).Addresses()))
}

func clusterOnRealServers(t *testing.T, hosts []string) func(*server) deployment {
	redis := servicestest.Redis(t).URL()
	return func(s *server) deployment {
		prefix := "test_" + strings.ToLower(rand.Text()) + "_"
		keyspaces := make(map[string]store.Store)
		for _, region := range []string{home, abroad} {
			opened := must(cassandrastore.Open(bounded(s.t), cassandrastore.Config{Hosts: hosts, Keyspace: prefix + region, Logger: s.logger}))(s.t)
			s.t.Cleanup(func() { check(s.t, opened.Close()) })
			keyspaces[region] = opened
		}
		return clusterOn(s, func(region string) store.Store {
			cached := must(rediscache.Wrap(keyspaces[region], rediscache.Config{URL: redis, Logger: s.logger}))(s.t)
			s.t.Cleanup(func() { check(s.t, cached.Close()) })
			return cached
		})
	}
}
