package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/protocol"
)

type tieringRunCommand struct {
	clientFlags
}

func (c *tieringRunCommand) Help() string {
	return `It needs an admin, and covers their workspace in all its regions. It applies retention, moves everything older than cold-after to cold files, and returns when that is done.

The servers do the work, and take it up again after a restart. Stopping this command stops nothing.`
}

func (c *tieringRunCommand) Run(ctx context.Context, streams console) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	started, err := bounded(ctx, client.StartTieringRun)
	if err != nil {
		return err
	}
	poll := func(ctx context.Context) (protocol.TieringRun, error) { return client.TieringRun(ctx, started.ID) }
	run, err := followJob(ctx, streams, poll, func(run protocol.TieringRun) protocol.Job { return run.Job })
	switch {
	case run.ID == "" || run.State.Active():
	case c.JSON:
		err = errors.Join(err, printJSON(streams, run))
	default:
		if !printTieringCounts(streams.out, run.Result) && err == nil {
			fmt.Fprintln(streams.out, "Nothing was due.")
		}
	}
	return err
}

// printTieringCounts reports whether it had anything to print.
func printTieringCounts(out io.Writer, c protocol.TieringCounts) (printed bool) {
	line := func(wanted int64, format string, arguments ...any) {
		if wanted > 0 {
			printed = true
			fmt.Fprintf(out, format+"\n", arguments...)
		}
	}
	count := func(n int64, noun string) string {
		if n != 1 {
			noun += "s"
		}
		return humanize.Comma(n) + " " + noun
	}
	line(c.SweptChannels, "Retention expired %s in %s.", count(c.ExpiredEvents, "event"), count(c.SweptChannels, "channel"))
	line(c.MovedEvents, "Moved %s (%s) of %s to cold files.", count(c.MovedMessages, "message"), count(c.MovedEvents, "event"), count(c.MovedChannels, "channel"))
	line(c.RewrittenFiles, "Replaced or deleted %s with rows that had to go.", count(c.RewrittenFiles, "file"))
	line(c.MergedFiles, "Merged %s.", count(c.MergedFiles, "small file"))
	line(c.WrittenFiles, "Wrote %s, %s in all.", count(c.WrittenFiles, "file"), humanize.Bytes(uint64(c.WrittenBytes)))
	line(c.ReclassedFiles, "Gave %s a colder storage class.", count(c.ReclassedFiles, "file"))
	line(int64(len(c.NoStorageIn)), "Nothing can move in region %s, whose tiering node has no --s3-endpoint.", chat.Sanitize(strings.Join(c.NoStorageIn, " and ")))
	return printed
}
