//go:build cluster

package rediscache

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/core/store/storetest"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
)

func freePort(t *testing.T) string {
	ports, err := process.FreePorts(1, process.Loopback)
	check(t, err)
	return strconv.Itoa(ports[0])
}

func portOf(t *testing.T, address string) string {
	_, port, err := net.SplitHostPort(address)
	check(t, err)
	return port
}

func TestTLSAndPassword(t *testing.T) {
	identity, port := storetest.LoopbackIdentity(t), freePort(t)
	servicestest.Redis(t, "--requirepass", "se/cret", "--tls-port", port, "--tls-cert-file", identity, "--tls-key-file", identity, "--tls-auth-clients", "no")
	newFixture(t, Config{URL: "rediss://:se%2Fcret@127.0.0.1:" + port, CAFile: identity}).warm("alice")
}

func TestSentinelFailsOverToALaggingReplica(t *testing.T) {
	ctx := t.Context()
	master := servicestest.Redis(t, "--repl-diskless-sync-delay", "0")
	replica := servicestest.Redis(t, "--replicaof", process.Loopback, portOf(t, master.Address))
	toMaster, toReplica := operator(t, master.Address), operator(t, replica.Address)

	port, dir := freePort(t), t.TempDir()
	settings := filepath.Join(dir, "sentinel.conf")
	check(t, os.WriteFile(settings, fmt.Appendf(nil, "bind 127.0.0.1\nport %s\ndir %s\nsentinel monitor main 127.0.0.1 %s 1\n", port, dir, portOf(t, master.Address)), 0o600))
	sentinel := process.New(process.Command{Name: "sentinel", Path: master.Command.Path, Args: []string{settings, "--sentinel"}, Dir: dir})
	check(t, sentinel.Start())
	t.Cleanup(func() { check(t, sentinel.Kill()) })
	check(t, sentinel.AwaitOutput(ctx, "+monitor"))

	f := newFixture(t, Config{URL: "redis+sentinel://127.0.0.1:" + port + "?master_name=main"})
	f.warm("alice")
	eventually(t, "the replica has the cache", func() bool { return toReplica.DBSize(ctx).Val() == toMaster.DBSize(ctx).Val() })
	check(t, toReplica.Do(ctx, "REPLICAOF", "NO", "ONE").Err())
	f.project(f.cache, "general", leaves("alice"))

	check(t, master.Kill())
	toSentinel := operator(t, "127.0.0.1:"+port)
	check(t, toSentinel.Do(ctx, "SENTINEL", "REMOVE", "main").Err())
	check(t, toSentinel.Do(ctx, "SENTINEL", "MONITOR", "main", process.Loopback, portOf(t, replica.Address), 1).Err())
	f.warm("alice")
}

func TestCluster(t *testing.T) {
	const nodes, slots = 2, 16384
	ctx, firstBus := t.Context(), freePort(t)
	var addresses []string
	for n := range nodes {
		bus := firstBus
		if n > 0 {
			bus = freePort(t)
		}
		server := servicestest.Redis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
		addresses = append(addresses, server.Address)
		client := operator(t, server.Address)
		check(t, client.ClusterAddSlotsRange(ctx, n*slots/nodes, (n+1)*slots/nodes-1).Err())
		check(t, client.Do(ctx, "CLUSTER", "MEET", process.Loopback, portOf(t, addresses[0]), firstBus).Err())
	}
	for _, address := range addresses {
		client := operator(t, address)
		eventually(t, "the cluster forms", func() bool { return strings.Contains(client.ClusterInfo(ctx).Val(), "cluster_state:ok") })
	}
	f := newFixture(t, Config{URL: "redis+cluster://" + addresses[0]})
	// Each takeover picks another slot.
	for _, address := range addresses {
		client := operator(t, address)
		eventually(t, "every node has held the cache", func() bool {
			f.takeOver(f.cache)
			f.warm("alice")
			f.project(f.cache, "general", leaves("alice"))
			f.warm("alice")
			f.project(f.cache, "general", joins("alice"))
			return client.DBSize(ctx).Val() > 0
		})
	}
}
