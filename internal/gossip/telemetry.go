package gossip

import (
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
)

// Measure adds this view of the cluster to a node's metrics.
func (c *Cluster) Measure(n *telemetry.Node) {
	n.Gauge("gossip_health_score", "0 while this node keeps up with gossip's probes; it rises to 7 as it fails to.", func() float64 {
		return float64(c.serf.Memberlist().GetHealthScore())
	})
	n.Gauges("gossip_members", "The nodes that gossip takes to be alive, this one included.", []string{"role"}, func(emit telemetry.Emit) {
		alive := map[protocol.NodeRole]float64{protocol.NodeEdge: 0, protocol.NodeCore: 0, protocol.NodeTiering: 0}
		for _, node := range c.Members() {
			if _, known := alive[node.Role]; known {
				alive[node.Role]++
			}
		}
		for role, count := range alive {
			emit(count, string(role))
		}
	})
}
