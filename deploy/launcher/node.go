package launcher

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/protocol"
)

// Node is one dunlin process. Through its Process it can be killed, paused, stopped and
// started again, with the same addresses.
type Node struct {
	*process.Process
	Role   protocol.NodeRole
	Region string
	// Listen is where an edge serves clients, or a core its relay links. A tiering node uses none.
	Listen string
	Gossip string

	// [Options.Configure] may change the fields below.

	// Advertise and GossipAdvertise are where others are told to find Listen and Gossip.
	Advertise       string
	GossipAdvertise string
	// Flags are added to its command line.
	Flags []string
}

// URL returns an edge's own base URL, whatever it advertises.
func (n *Node) URL() string { return "http://" + n.Listen }

// Cores returns the cores, the home region's first.
func (c *Cluster) Cores() []*Node { return c.withRole(protocol.NodeCore) }

// Edges returns the edges, the home region's first.
func (c *Cluster) Edges() []*Node { return c.withRole(protocol.NodeEdge) }

// Tiering returns the tiering nodes, the home region's first.
func (c *Cluster) Tiering() []*Node { return c.withRole(protocol.NodeTiering) }

// Keyspace returns the Cassandra keyspace of a region.
func (c *Cluster) Keyspace(region string) string { return c.env.keyspace(region) }

func (c *Cluster) withRole(role protocol.NodeRole) []*Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(node *Node) bool { return node.Role != role })
}

func planNodes() ([]*Node, error) {
	var nodes []*Node
	add := func(role protocol.NodeRole, region, suffix string) {
		name := string(role) + "-" + region + suffix
		nodes = append(nodes, &Node{Process: process.New(process.Command{Name: name}), Role: role, Region: region})
	}
	add(protocol.NodeCore, HomeRegion, "-1")
	add(protocol.NodeCore, HomeRegion, "-2")
	add(protocol.NodeCore, OtherRegion, "-1")
	add(protocol.NodeTiering, HomeRegion, "")
	add(protocol.NodeTiering, OtherRegion, "")
	add(protocol.NodeEdge, HomeRegion, "")
	add(protocol.NodeEdge, OtherRegion, "")

	ports, err := process.FreePorts(2*len(nodes), process.Loopback)
	if err != nil {
		return nil, err
	}
	for i, node := range nodes {
		node.Listen, node.Gossip = process.Address(process.Loopback, ports[2*i]), process.Address(process.Loopback, ports[2*i+1])
		node.Advertise, node.GossipAdvertise = node.Listen, node.Gossip
	}
	return nodes, nil
}

func (c *Cluster) startNodes(ctx context.Context) (err error) {
	if c.Nodes, err = planNodes(); err != nil {
		return err
	}
	c.say("Starting %d cores, %d tiering nodes and %d edges.", len(c.Cores()), len(c.Tiering()), len(c.Edges()))
	create := []string{"cluster", "init", c.credentials()}
	for _, node := range c.Nodes {
		create = append(create, "--"+string(node.Role), node.Name)
		if c.options.Configure != nil {
			c.options.Configure(node)
		}
	}
	if err := process.Run(exec.CommandContext(ctx, c.Binary, create...)); err != nil {
		return err
	}
	for _, node := range c.Nodes {
		node.Command = process.Command{
			Name: node.Name, Path: c.Binary, Args: c.arguments(node),
			Env: c.env.of(node), OnlyEnv: true, Dir: c.Dir, Detach: c.options.Detach,
		}
		if err := node.Start(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) credentials() string { return filepath.Join(c.Dir, "credentials") }

func (c *Cluster) arguments(node *Node) []string {
	var peers []string
	for _, peer := range c.Nodes {
		if peer != node {
			peers = append(peers, peer.GossipAdvertise)
		}
	}
	arguments := []string{
		string(node.Role),
		"--credentials", filepath.Join(c.credentials(), node.Name),
		"--region", node.Region,
		"--gossip", node.Gossip,
		"--gossip-advertise", node.GossipAdvertise,
		"--join", strings.Join(peers, ","),
	}
	if node.Role == protocol.NodeCore {
		arguments = append(arguments, "--listen", node.Listen, "--advertise", node.Advertise, "--home-region", HomeRegion)
	}
	if node.Role == protocol.NodeEdge {
		arguments = append(arguments, "--listen", node.Listen, "--public-url", "http://"+node.Advertise)
	}
	return append(arguments, node.Flags...)
}
