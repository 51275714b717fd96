//go:build cluster

package clustertest

import (
	"testing"

	"github.com/dunlin-im/dunlin/deploy/launcher"
	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/internal/telemetry/telemetrytest"
)

func TestReadinessWhileRedisAndCassandraAreStopped(t *testing.T) {
	ops := make(map[string]string)
	c := startCluster(t, func(options *launcher.Options) {
		options.Configure = func(node *launcher.Node) {
			address := process.Address(process.Loopback, must(process.FreePorts(1, process.Loopback))(t)[0])
			ops[node.Name], node.Flags = "http://"+address, append(node.Flags, "--ops-listen", address)
		}
	})
	await := func(node *launcher.Node, ready float64, dependency string, up float64) {
		t.Helper()
		var last telemetrytest.Samples
		if err := process.Poll(bounded(t), func() (_ bool, err error) {
			last, err = telemetrytest.Scrape(t.Context(), ops[node.Name])
			named := last.Of("dunlin_dependency_up", "dependency="+dependency)
			return last.Of("dunlin_ready").Sum() == ready && len(named) == 1 && named.Sum() == up, err
		}); err != nil {
			t.Fatalf("%s has %v %v: %v", node.Name, last.Of("dunlin_ready"), last.Of("dunlin_dependency_up"), err)
		}
	}
	for _, node := range c.Nodes {
		await(node, 1, "links", 1)
	}
	core := c.Cores()[0]
	await(core, 1, "redis", 1)
	check(t, c.Redis.Kill())
	await(core, 1, "redis", 0)
	check(t, c.Redis.Start(bounded(t)))

	cassandra := suite.Cassandra(t).Nodes[0]
	check(t, cassandra.Pause())
	t.Cleanup(func() { check(t, cassandra.Resume()) })
	await(core, 0, "store", 0)
	check(t, cassandra.Resume())
	await(core, 1, "redis", 1)
}
