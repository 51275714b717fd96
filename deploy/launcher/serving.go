package launcher

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/deploy/process"
	"github.com/dunlin-im/dunlin/internal/token"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	tokenLife = 24 * time.Hour
	// probeTimeout bounds one look at one edge.
	probeTimeout = 5 * time.Second
)

// Token returns a token that the cluster's edges accept for a day.
func (c *Cluster) Token(id protocol.Identity) (string, error) {
	return token.Sign([]byte(c.TokenSecret), id, time.Now().Add(tokenLife))
}

// Admin returns a client that calls only this edge, as an admin of the workspace.
func (c *Cluster) Admin(edge *Node, workspace string) (*dunlin.Client, error) {
	signed, err := c.Token(protocol.Identity{Workspace: workspace, User: "launcher", Role: protocol.RoleAdmin})
	if err != nil {
		return nil, err
	}
	return dunlin.New(dunlin.Config{URL: edge.URL(), Token: signed, StayOnURL: true})
}

// AllowBothRegions lets a workspace have channels in either region.
func (c *Cluster) AllowBothRegions(ctx context.Context, workspace string) error {
	admin, err := c.Admin(c.Edges()[0], workspace)
	if err != nil {
		return err
	}
	if _, err := admin.SetRegions(ctx, protocol.Placement{Home: HomeRegion, Regions: []string{HomeRegion, OtherRegion}}); err != nil {
		return fmt.Errorf("allow both regions for the workspace %s: %w", workspace, err)
	}
	return nil
}

func (c *Cluster) allowDefaultWorkspace(ctx context.Context) error {
	return c.AllowBothRegions(ctx, protocol.DefaultWorkspace)
}

// AwaitServing returns once each edge is ready, and reports every node serving and every
// shard owned. It fails at once if a node is not running.
func (c *Cluster) AwaitServing(ctx context.Context) error {
	var missing error
	err := process.Poll(ctx, func() (bool, error) {
		for _, node := range c.Nodes {
			if !node.Alive() {
				return false, fmt.Errorf("%s exited; its log ends:\n%s", node.Name, node.LogTail())
			}
		}
		err := c.probe(ctx)
		if ctx.Err() == nil {
			missing = err
		}
		return err == nil, nil
	})
	if err != nil && ctx.Err() != nil {
		errs := []error{fmt.Errorf("wait for the cluster to serve: %w", err), missing}
		for _, node := range c.Nodes {
			errs = append(errs, fmt.Errorf("the log of %s ends:\n%s", node.Name, node.LogTail()))
		}
		return errors.Join(errs...)
	}
	return err
}

func (c *Cluster) probe(ctx context.Context) error {
	for _, edge := range c.Edges() {
		status, err := c.Status(ctx, edge)
		if err == nil {
			err = checkServing(status, c.Nodes)
		}
		if err != nil {
			return fmt.Errorf("through %s: %w", edge.Name, err)
		}
	}
	return nil
}

// Status returns the cluster's status as a ready edge gives it.
func (c *Cluster) Status(ctx context.Context, edge *Node) (protocol.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	admin, err := c.Admin(edge, protocol.DefaultWorkspace)
	if err != nil {
		return protocol.Status{}, err
	}
	if err := admin.Ready(ctx); err != nil {
		return protocol.Status{}, err
	}
	return admin.Status(ctx)
}

// checkServing says what keeps status from showing these nodes in full service.
func checkServing(status protocol.Status, nodes []*Node) error {
	for _, node := range nodes {
		i := slices.IndexFunc(status.Nodes, func(seen protocol.NodeStatus) bool { return seen.Name == node.Name })
		if i < 0 {
			return fmt.Errorf("%s has not joined", node.Name)
		}
		if state := status.Nodes[i].State; state != protocol.NodeServing {
			return fmt.Errorf("%s is %s", node.Name, state)
		}
		if !slices.ContainsFunc(status.Shards, func(shard protocol.ShardStatus) bool { return shard.Region == node.Region }) {
			return fmt.Errorf("the region %s reports no shards", node.Region)
		}
	}
	for _, shard := range status.Shards {
		if shard.Owner == "" {
			return fmt.Errorf("shard %d of %s has no owner", shard.Shard, shard.Region)
		}
	}
	return nil
}
