package main

import (
	"context"
	"fmt"
	"time"

	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/protocol"
)

type statusCommand struct {
	Shards bool `env:"-" help:"List every shard too."`
	clientFlags
}

func (c *statusCommand) Help() string {
	return `It needs an admin of the workspace "default". Lag is how far history is behind the journal; reads do not wait for it.`
}

func (c *statusCommand) Run(ctx context.Context, streams console) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	status, err := client.Status(ctx)
	if err != nil {
		return err
	}
	storage, err := client.Storage(ctx)
	if err != nil {
		fmt.Fprintln(streams.err, "Cannot count what is stored:", chat.Sanitize(err.Error()))
	}
	if c.JSON {
		return printJSON(streams, struct {
			protocol.Status
			Storage protocol.StorageReport `json:"storage,omitzero"`
		}{status, storage})
	}
	table := newTextTable(streams.out)
	row := table.row
	row("NODE", "ROLE", "REGION", "STATE", "SESSIONS", "SHARDS", "LAG", "ADDRESS")
	for _, node := range status.Nodes {
		count, lag := ownedBy(status.Shards, node.Name)
		switch node.Role {
		case protocol.NodeEdge:
			row(node.Name, node.Role, node.Region, node.State, node.Sessions, "", "", node.Address)
		case protocol.NodeTiering:
			row(node.Name, node.Role, node.Region, node.State, "", "", "", "")
		case protocol.NodeCore, protocol.NodeEmbedded:
			row(node.Name, node.Role, node.Region, node.State, node.Sessions, count, lag, node.Address)
		}
	}
	if unowned, _ := ownedBy(status.Shards, ""); unowned > 0 {
		fmt.Fprintf(table, "\n%d shards have no owner.\n", unowned)
	}
	if c.Shards {
		fmt.Fprintln(table)
		row("REGION", "SHARD", "OWNER", "POSITION", "UNPROJECTED", "LAG")
		for _, shard := range status.Shards {
			row(shard.Region, shard.Shard, shard.Owner, shard.Position, shard.LagCommits, time.Duration(shard.LagMS)*time.Millisecond)
		}
	}
	if err == nil {
		printStorage(table, storage)
	}
	return table.Flush()
}

// ownedBy returns how many shards a node owns, and the worst of their lags.
func ownedBy(shards []protocol.ShardStatus, owner string) (count int, lag time.Duration) {
	for _, shard := range shards {
		if shard.Owner == owner {
			count, lag = count+1, max(lag, time.Duration(shard.LagMS)*time.Millisecond)
		}
	}
	return count, lag
}
