package core

import (
	"context"

	"github.com/dunlin-im/dunlin/protocol"
)

// Status describes the cluster as this core sees it.
func (c *Clustered) Status(ctx context.Context) *protocol.Status {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	shards, sessions := c.node.Status(ctx)
	status := &protocol.Status{Shards: shards}
	for _, member := range c.config.Links.Gossip.Members() {
		node := protocol.NodeStatus{Name: member.Name, Role: member.Role, Region: member.Region, State: protocol.NodeServing, Address: member.Edge.URL, Sessions: member.Sessions}
		if member.Draining {
			node.State = protocol.NodeDraining
		}
		if member.Role == protocol.NodeCore {
			node.Address, node.Sessions, node.State = member.RelayAddr, sessions[member.Name], protocol.NodeUnreachable
			if core, linked := c.linked(member.Name); linked {
				node.State = core.State
			} else if member.Name == c.self.Name {
				node.State = c.server.State()
			}
		}
		status.Nodes = append(status.Nodes, node)
	}
	return status
}
