package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

type eraseCommand struct {
	User   string `required:"" env:"-" placeholder:"ID" help:"Whom to erase."`
	DryRun bool   `env:"-" xor:"mode" help:"Count what would be destroyed and kept, and change nothing."`
	Status bool   `env:"-" xor:"mode" help:"Show the user's latest erasure, and start nothing."`
	confirmFlags
	connectionFlags
}

func (c *eraseCommand) Help() string {
	return `It needs the compliance role. The servers do the work, and take it up again after a restart: stopping this command stops nothing.

What a legal hold or keep-at-least keeps is hidden from members now, and destroyed once that ends.`
}

func (c *eraseCommand) Run(ctx context.Context, streams console) error {
	client, err := c.clientAs(protocol.RoleCompliance)
	if err != nil {
		return err
	}
	var erasure protocol.Erasure
	if c.Status {
		erasure, err = bounded(ctx, func(ctx context.Context) (protocol.Erasure, error) { return c.latest(ctx, client) })
	} else if err = c.agree(ctx, streams, client); err == nil {
		erasure, err = c.erase(ctx, streams, client, c.DryRun)
	}
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(streams, erasure)
	}
	return printErasure(streams.out, erasure)
}

func (c *eraseCommand) latest(ctx context.Context, client *dunlin.Client) (protocol.Erasure, error) {
	for erasure, err := range client.Erasures(ctx) {
		if err != nil || (erasure.UserID == c.User && !erasure.DryRun) {
			return erasure, err
		}
	}
	return protocol.Erasure{}, fmt.Errorf("%q has not been erased", c.User)
}

// agree shows what is at stake before it asks.
func (c *eraseCommand) agree(ctx context.Context, streams console, client *dunlin.Client) error {
	if c.Yes || c.DryRun {
		return nil
	}
	counted, err := c.erase(ctx, streams, client, true)
	if err != nil {
		return err
	}
	return errors.Join(printErasureCounts(streams.err, counted), c.confirm(ctx, streams, fmt.Sprintf("erasing %q cannot be undone", c.User)))
}

func (c *eraseCommand) erase(ctx context.Context, streams console, client *dunlin.Client, dryRun bool) (protocol.Erasure, error) {
	started, err := bounded(ctx, func(ctx context.Context) (protocol.Erasure, error) {
		return client.CreateErasure(ctx, protocol.ErasureRequest{UserID: c.User, DryRun: dryRun, Confirm: !dryRun})
	})
	if err != nil {
		return started, err
	}
	poll := func(ctx context.Context) (protocol.Erasure, error) { return client.Erasure(ctx, started.ID) }
	return followJob(ctx, streams, poll, func(e protocol.Erasure) protocol.Job { return e.Job })
}

func printErasureCounts(to io.Writer, erasure protocol.Erasure) error {
	table := newTextTable(to)
	row := func(fate string, c protocol.ErasureCounts) {
		table.row(fate, humanize.Comma(c.Messages), humanize.Comma(c.Edits), humanize.Comma(c.Reactions), humanize.Comma(c.Files), humanize.Comma(c.Records))
	}
	table.row("@"+erasure.UserID, "MESSAGES", "EDITS", "REACTIONS", "FILES", "RECORDS")
	if erasure.DryRun {
		row("would be destroyed", erasure.Destroyed)
	} else {
		row("destroyed", erasure.Destroyed)
	}
	for _, kept := range erasure.Kept {
		if kept.Reason == protocol.KeptByHold {
			row("kept by the legal hold "+kept.Matter, kept.ErasureCounts)
		} else {
			row("kept by keep-at-least until "+kept.UntilTS.Time().UTC().Format(time.DateTime)+" UTC", kept.ErasureCounts)
		}
	}
	err := table.Flush()
	for _, id := range erasure.DeletedExports {
		fmt.Fprintf(to, "The servers' copy of export %s has some of this, and goes with it.\n", chat.Sanitize(id))
	}
	for _, id := range erasure.AwaitedExports {
		fmt.Fprintf(to, "Export %s was under way and may have some of this. The servers' copy goes a day after it ends.\n", chat.Sanitize(id))
	}
	return err
}

func printErasure(to io.Writer, erasure protocol.Erasure) error {
	outcome := fmt.Sprintf("The erasure is %s.", erasure.State)
	switch {
	case erasure.State == protocol.JobDone && erasure.Destroyed == protocol.ErasureCounts{} && len(erasure.Kept) == 0:
		outcome = fmt.Sprintf("Nothing of a user with the id %q was found. Ids are matched exactly, with their letter case.", erasure.UserID)
	case erasure.DryRun:
		outcome = "Nothing was changed."
	case erasure.Error != nil:
		outcome += " " + chat.Sanitize(erasure.Error.Detail)
	case erasure.State == protocol.JobDeferred && len(erasure.Kept) > 0:
		outcome += " What is kept is hidden from members, and will be destroyed once nothing keeps it."
	}
	if err := printErasureCounts(to, erasure); err != nil {
		return err
	}
	_, err := fmt.Fprintln(to, outcome)
	return err
}
