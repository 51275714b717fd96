//go:build cluster

package e2e

import "testing"

func TestMoveToCassandraAndS3(t *testing.T) {
	testMove(t, newMoving(t, true, clusterOnRealServers(t, shared.Cassandra(t).Addresses())))
}
