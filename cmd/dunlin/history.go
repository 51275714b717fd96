package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

type historyCommand struct {
	Channel string `arg:"" help:"A channel's id or name, or @user for a DM."`
	Limit   int    `short:"n" default:"50" env:"-" help:"How many of the latest messages to print."`
	All     bool   `env:"-" help:"Print every message."`
	clientFlags
}

func (c *historyCommand) Help() string {
	return "Messages are printed oldest first, one a line; with --json, each line is a JSON object."
}

func (c *historyCommand) Run(ctx context.Context, streams console) error {
	if c.Limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	client, err := c.client()
	if err != nil {
		return err
	}
	// The deadline starts again with each message, so only a stall ends the command.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(commandTimeout, func() { cancel(context.DeadlineExceeded) })
	defer stall.Stop()
	show := func(message protocol.Message) error {
		stall.Stop() // a pager may hold up the output for any time
		defer stall.Reset(commandTimeout)
		return c.print(streams, message)
	}
	id, err := findChannel(ctx, client, c.Channel, false)
	if err != nil {
		return err
	}
	if c.All {
		return showAll(ctx, client, id, show)
	}
	var latest []protocol.Message
	for message, err := range client.Messages(ctx, id, dunlin.MessageQuery{Page: dunlin.Page{Limit: min(c.Limit, protocol.MaxPageItems)}}) {
		if err != nil {
			return err
		}
		if latest = append(latest, message); len(latest) == c.Limit {
			break
		}
	}
	for _, message := range slices.Backward(latest) {
		if err := show(message); err != nil {
			return err
		}
	}
	return nil
}

// showAll follows the log, which runs oldest first, so it holds one page at a time.
func showAll(ctx context.Context, client *dunlin.Client, id string, show func(protocol.Message) error) error {
	for event, err := range client.Events(ctx, id, dunlin.EventQuery{Page: dunlin.Page{Limit: protocol.MaxPageItems}}) {
		if err == nil && event.Type == protocol.TypeMessage {
			err = show(event.Message)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *historyCommand) print(streams console, message protocol.Message) error {
	if c.JSON {
		return printJSON(streams, message)
	}
	_, err := fmt.Fprintln(streams.out, chat.FormatMessage(message))
	return err
}
