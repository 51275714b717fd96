package link

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/internal/gossip"
	"github.com/dunlin-im/dunlin/internal/telemetry"
	"github.com/dunlin-im/dunlin/protocol"
)

// Measure adds a node's links to the cores, and its gossip, to its metrics and its readiness.
func (m *Mesh) Measure(n *telemetry.Node) {
	m.cfg.Gossip.Measure(n)
	n.Gauges("links", "The other cores, by the state of this node's link to each.", []string{"state"}, func(emit telemetry.Emit) {
		linked := make(map[protocol.NodeState]float64)
		for _, core := range m.Cores() {
			linked[core.State]++
		}
		linked[protocol.NodeUnreachable] = float64(len(m.unreachable()))
		for _, state := range []protocol.NodeState{protocol.NodeStarting, protocol.NodeServing, protocol.NodeDraining, protocol.NodeUnreachable} {
			emit(linked[state], string(state))
		}
	})
	n.Gauge("link_rtt_seconds", "The longest round trip to a linked core.", func() (longest float64) {
		for _, core := range m.Cores() {
			longest = max(longest, core.RTT().Seconds())
		}
		return longest
	})
	n.Totals("link_drops_total", "Links to cores that broke without a goodbye.", nil, func(emit telemetry.Emit) { emit(float64(m.drops.Load())) })
	n.Depends("peers", telemetry.Optional, func() error {
		if names := m.unreachable(); len(names) > 0 {
			return fmt.Errorf("there is no link to %s", strings.Join(names, ", "))
		}
		return nil
	})
}

// unreachable names the other cores that gossip lists, and that have no link and are not stopping.
func (m *Mesh) unreachable() (names []string) {
	self, linked := m.cfg.Gossip.Self().Name, m.Cores()
	for _, node := range m.cfg.Gossip.Members() {
		if node.Role == protocol.NodeCore && node.Name != self && !node.Draining && !slices.ContainsFunc(linked, func(c Core) bool { return c.Name == node.Name }) {
			names = append(names, node.Name)
		}
	}
	return names
}

// Measure adds the links that others have made to a core to its metrics and its readiness.
func (s *Server) Measure(n *telemetry.Node) {
	linked := func() (count float64) {
		s.eachLink(func(*Conn) { count++ })
		return count
	}
	n.Gauge("links_accepted", "The nodes that are linked to this core.", linked)
	n.Gauge("link_queued_bytes", "The most that one of those has been sent and has not acknowledged.", func() (most float64) {
		s.eachLink(func(conn *Conn) { most = max(most, float64(conn.queued())) })
		return most
	})
	n.Depends("links", telemetry.Required, func() error {
		self := s.cfg.Gossip.Self()
		if linked() == 0 && slices.ContainsFunc(s.cfg.Gossip.Members(), func(node gossip.Node) bool { return node.Name != self.Name && !node.Draining }) {
			return fmt.Errorf("gossip lists other nodes, and none has reached this core at %s", self.RelayAddr)
		}
		return nil
	})
}

func (c *Conn) queued() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.express.held.Len() + c.out.bulk.held.Len()
}
