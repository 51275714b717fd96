//go:build cluster

package e2e

import "testing"

func TestEveryRouteAndFrameAgainstEveryCallerInACluster(t *testing.T) {
	runAccessMatrix(t, clusterInMemory)
}
