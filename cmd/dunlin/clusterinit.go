package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/dunlin-im/dunlin/internal/pki"
	"github.com/dunlin-im/dunlin/protocol"
)

type clusterCommand struct {
	Init    clusterInitCommand    `cmd:"" help:"Create a cluster's certificate authority, gossip key and node certificates."`
	Rotate  clusterRotateCommand  `cmd:"" help:"Replace all three while the cluster runs, in three steps."`
	Restore clusterRestoreCommand `cmd:"" help:"Restore a region from a Cassandra snapshot."`
}

type clusterInitCommand struct {
	Dir     string   `arg:"" help:"The folder to keep them in. Run the command on it again to add nodes."`
	Core    []string `placeholder:"NAME" env:"-" help:"The names of cores."`
	Edge    []string `placeholder:"NAME" env:"-" help:"The names of edges."`
	Tiering []string `placeholder:"NAME" env:"-" help:"The names of tiering nodes."`
}

func (c *clusterInitCommand) Run(_ context.Context, streams console) error {
	var nodes []pki.Node
	for _, name := range c.Core {
		nodes = append(nodes, pki.Node{Name: name, Role: protocol.NodeCore})
	}
	for _, name := range c.Edge {
		nodes = append(nodes, pki.Node{Name: name, Role: protocol.NodeEdge})
	}
	for _, name := range c.Tiering {
		nodes = append(nodes, pki.Node{Name: name, Role: protocol.NodeTiering})
	}
	if len(nodes) == 0 {
		return errors.New("name at least one node, with --core, --edge or --tiering")
	}
	if err := pki.Init(c.Dir, nodes); err != nil {
		return err
	}
	fmt.Fprintln(streams.out, "Copy each node its own folder and nothing else; the rest can make new nodes, so keep it safe.")
	for _, node := range nodes {
		fmt.Fprintf(streams.out, "  dunlin %s --credentials %s ...\n", node.Role, filepath.Join(c.Dir, node.Name))
	}
	return nil
}
