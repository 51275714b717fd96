package services

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dunlin-im/dunlin/deploy/process"
)

// Settings are keys of a server's YAML settings. A nil value removes its key.
type Settings map[string]any

// PeriodicSync acknowledges writes before they are on disk, as Cassandra does by default.
func PeriodicSync() Settings {
	return Settings{"commitlog_sync": "periodic", "commitlog_sync_period": "10000ms"}
}

// PasswordLogin makes clients sign in. The superuser is cassandra, and so is its password.
func PasswordLogin() Settings { return Settings{"authenticator": "PasswordAuthenticator"} }

// ClientTLS makes clients use TLS. The file holds the server's unencrypted PKCS #8 key
// and then its certificates, as PEM.
func ClientTLS(pemFile string) Settings {
	return Settings{"client_encryption_options": Settings{
		"enabled":             true,
		"optional":            false,
		"keystore":            pemFile,
		"ssl_context_factory": Settings{"class_name": "org.apache.cassandra.security.PEMBasedSslContextFactory"},
	}}
}

// FullSpeedJVM returns the options of a node that is to be measured: the optimising
// compiler, and a larger heap.
func FullSpeedJVM() []string {
	return []string{"-XX:TieredStopAtLevel=4", "-Xms2g", "-Xmx2g", "-Xmn800m"}
}

func (s Settings) with(layers []Settings) Settings {
	for _, layer := range layers {
		maps.Copy(s, layer)
	}
	maps.DeleteFunc(s, func(_ string, value any) bool { return value == nil })
	return s
}

// ring is where a cluster's nodes listen. They share ports, because drivers assume so.
type ring struct {
	hosts                  []string
	gossipPort, clientPort int
}

func newRing(nodes int) (ring, error) {
	var r ring
	for i := range nodes {
		r.hosts = append(r.hosts, fmt.Sprintf("127.0.0.%d", i+1))
	}
	ports, err := process.FreePorts(2, r.hosts...)
	if err != nil {
		return r, fmt.Errorf("%w (on macOS, each Cassandra node after the first needs: sudo ifconfig lo0 alias 127.0.0.N)", err)
	}
	r.gossipPort, r.clientPort = ports[0], ports[1]
	return r, nil
}

func (r ring) settings(node int) Settings {
	// Every node is a seed with a fixed token, so all can start at once.
	var seeds []string
	for _, host := range r.hosts {
		seeds = append(seeds, process.Address(host, r.gossipPort))
	}
	token := math.MinInt64 + 1 + int64(math.MaxUint64/uint64(len(r.hosts))*uint64(node))
	return Settings{
		"cluster_name":    "dunlin-local",
		"partitioner":     "org.apache.cassandra.dht.Murmur3Partitioner",
		"endpoint_snitch": "SimpleSnitch",
		"seed_provider": []Settings{{
			"class_name": "org.apache.cassandra.locator.SimpleSeedProvider",
			"parameters": []Settings{{"seeds": strings.Join(seeds, ",")}},
		}},
		"num_tokens":            1,
		"initial_token":         strconv.FormatInt(token, 10),
		"auto_bootstrap":        false,
		"listen_address":        r.hosts[node],
		"rpc_address":           r.hosts[node],
		"storage_port":          r.gossipPort,
		"native_transport_port": r.clientPort,

		"commitlog_sync": "batch",
		"paxos_variant":  "v2",
		"auto_snapshot":  false,
		// The default provider is a native library that the jars do not include.
		"crypto_provider": Settings{"class_name": "org.apache.cassandra.security.JREProvider"},

		// A few busy cores are shared with everything else.
		"concurrent_reads":             8,
		"concurrent_writes":            32,
		"concurrent_counter_writes":    2,
		"concurrent_compactors":        1,
		"memtable_flush_writers":       1,
		"native_transport_max_threads": 64,
		"key_cache_size":               "8MiB",
		"counter_cache_size":           "0MiB",
		"networking_cache_size":        "32MiB",
		"commitlog_total_space":        "512MiB",
		"read_request_timeout":         "10000ms",
		"write_request_timeout":        "10000ms",
		"cas_contention_timeout":       "5000ms",
	}
}

// cassandraArguments returns Java's command line. With no JMX port named, none opens.
func cassandraArguments(lib, dir string, extra []string) []string {
	arguments := append(quickJVM(),
		"-Xms1g", "-Xmx1g", "-Xmn300m", "-XX:ReservedCodeCacheSize=128m",
		"-javaagent:"+filepath.Join(lib, "jamm-0.4.0.jar"),
		"-Djdk.attach.allowAttachSelf=true",
		"-Dio.netty.tryReflectionSetAccessible=true",
		"-Djava.net.preferIPv4Stack=true",
		"-Djava.io.tmpdir="+dir,
		"-Dchronicle.analytics.disable=true",
		"-Dlogback.configurationFile="+filepath.Join(dir, "logback.xml"),
		"-Dcassandra-foreground=yes",
		"-Dcassandra.config=file://"+filepath.Join(dir, "cassandra.yaml"),
		"-Dcassandra.storagedir="+dir,
		"-Dcassandra.logdir="+dir,
		"-Dcassandra.triggers_dir="+filepath.Join(dir, "triggers"),
		"-Dcassandra.skip_wait_for_gossip_to_settle=0",
		"-Dcassandra.ring_delay_ms=1000",
		"-Dcassandra.superuser_setup_delay_ms=0",
		"-Dcassandra.shutdown_announce_in_ms=0",
	)
	for _, exported := range []string{
		"java.base/jdk.internal.misc", "java.base/java.lang.ref",
		"java.management.rmi/com.sun.jmx.remote.internal.rmi", "java.management/com.sun.jmx.remote.security",
		"java.rmi/sun.rmi.registry", "java.rmi/sun.rmi.server", "java.sql/java.sql", "jdk.unsupported/sun.misc",
	} {
		arguments = append(arguments, "--add-exports="+exported+"=ALL-UNNAMED")
	}
	for _, opened := range []string{
		"java.base/java.io", "java.base/java.nio", "java.base/java.util", "java.base/sun.nio.ch",
		"java.base/java.lang", "java.base/java.lang.module", "java.base/java.lang.reflect",
		"java.base/jdk.internal.loader", "java.base/jdk.internal.ref", "java.base/jdk.internal.reflect",
		"java.base/jdk.internal.math", "java.base/jdk.internal.module", "java.base/jdk.internal.util.jar",
		"jdk.management/com.sun.management.internal",
	} {
		arguments = append(arguments, "--add-opens="+opened+"=ALL-UNNAMED")
	}
	arguments = append(arguments, extra...)
	return append(arguments, "-cp", filepath.Join(lib, "*"), "org.apache.cassandra.service.CassandraDaemon")
}
