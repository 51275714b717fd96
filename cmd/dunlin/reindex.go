package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/protocol"
)

// reindexPoll is how often progress is asked for.
const reindexPoll = 500 * time.Millisecond

type reindexCommand struct {
	Status bool `env:"-" help:"Show the latest rebuild's progress, and start nothing."`
	clientFlags
}

func (c *reindexCommand) Help() string {
	return `It needs an admin of the workspace "default", and covers every workspace. Search answers from the old index until the new one is whole.

The servers do the work, and take it up again after a restart. Stopping this command stops nothing, and running it again follows the rebuild that is under way.`
}

func (c *reindexCommand) Run(ctx context.Context, streams console) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	ask := client.Reindex
	if c.Status {
		ask = client.ReindexStatus
	}
	for shown := ""; ; ask = client.ReindexStatus {
		status, err := bounded(ctx, ask)
		if err != nil {
			return err
		}
		progress, rebuilding, failure := describeRebuild(status)
		if !c.JSON && progress != shown {
			shown = progress
			fmt.Fprint(streams.out, progress)
		}
		if c.Status || !rebuilding {
			if c.JSON {
				err = printJSON(streams, status)
			}
			return errors.Join(err, failure)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(reindexPoll):
		}
	}
}

func describeRebuild(status protocol.ReindexStatus) (progress string, rebuilding bool, failure error) {
	var lines strings.Builder
	for _, r := range status.Regions {
		if r.Error != "" {
			failure = fmt.Errorf("region %s: %s", r.Region, r.Error)
			continue
		}
		state := "done"
		if r.Rebuilding {
			state, rebuilding = fmt.Sprintf("%d of %d shards", r.ShardsDone, r.Shards), true
		}
		fmt.Fprintf(&lines, "%s: %s, %d messages in %d channels\n", chat.Sanitize(r.Region), state, r.Messages, r.Channels)
	}
	return lines.String(), rebuilding, failure
}
