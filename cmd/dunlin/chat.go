package main

import (
	"context"

	"github.com/dunlin-im/dunlin/internal/chat"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

type chatCommand struct {
	Channel   string           `arg:"" optional:"" help:"A channel's id or name to open, or @user for a DM."`
	Transport dunlin.Transport `enum:"auto,webtransport,websocket" default:"auto" help:"auto, webtransport or websocket."`
	clientFlags
}

func (c *chatCommand) Help() string {
	return "On a terminal it takes the whole screen; type /help there. In a pipe it sends each line that it reads, and prints each message that arrives."
}

func (c *chatCommand) Run(ctx context.Context, streams console) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	options := chat.Options{Client: client, Transport: c.Transport, In: streams.in, Out: streams.out, JSON: c.JSON}
	if c.Channel != "" {
		if options.Channel, err = findChannel(ctx, client, c.Channel, true); err != nil {
			return err
		}
	}
	return chat.Run(ctx, options)
}
