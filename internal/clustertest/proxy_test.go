//go:build cluster

package clustertest

import (
	"testing"

	"github.com/dunlin-im/dunlin/deploy/netfault"
	"github.com/dunlin-im/dunlin/deploy/process"
)

// startProxy returns the address that stands in for target until the test ends.
func startProxy(t *testing.T, target string, route func(netfault.Path) netfault.Hop) string {
	t.Helper()
	address := process.Address(process.Loopback, must(process.FreePorts(1, process.Loopback))(t)[0])
	t.Cleanup(must(netfault.Forward(address, target, route))(t))
	return address
}
