package main

import (
	"cmp"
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
	Thread  string `env:"-" placeholder:"TS" help:"Print the message with this ts and all its replies."`
	clientFlags
}

func (c *historyCommand) Help() string {
	return "Messages are printed oldest first, one a line; with --json, each line is a JSON object. Replies are printed by --thread and --all."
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
	if c.Thread != "" {
		return showThread(ctx, client, id, c.Thread, show)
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
	slices.Reverse(latest)
	return showEach(latest, show)
}

func showThread(ctx context.Context, client *dunlin.Client, id, thread string, show func(protocol.Message) error) error {
	ts, err := protocol.ParseTS(thread)
	if err != nil {
		return fmt.Errorf("--thread: %w", err)
	}
	for cursor := ""; ; {
		page, err := client.ReplyPage(ctx, protocol.MessageRef{ChannelID: id, TS: ts}, dunlin.Page{Cursor: cursor, Limit: protocol.MaxPageItems})
		if err != nil {
			return err
		}
		if root := page.Thread.Root; root != nil && cursor == "" {
			page.Messages = slices.Insert(page.Messages, 0, *root)
		}
		if err := showEach(page.Messages, show); err != nil || !page.HasMore {
			return err
		}
		cursor = page.NextCursor
	}
}

// showAll follows the log, which runs oldest first, so it holds one page at a time.
func showAll(ctx context.Context, client *dunlin.Client, id string, show func(protocol.Message) error) error {
	for next := (dunlin.Page{Limit: protocol.MaxPageItems}); ; {
		page, err := client.EventPage(ctx, id, dunlin.EventQuery{Page: next})
		if err != nil {
			return err
		}
		messages, err := messagesAmong(ctx, client, id, page.Events)
		if err != nil {
			return err
		}
		if err := showEach(messages, show); err != nil || !page.HasMore {
			return err
		}
		next.Cursor = page.NextCursor
	}
}

// messagesAmong takes replies from the events, and the rest from history, which has
// their reactions and threads.
func messagesAmong(ctx context.Context, client *dunlin.Client, id string, events []protocol.Event) (messages []protocol.Message, _ error) {
	query := dunlin.MessageQuery{Page: dunlin.Page{Limit: protocol.MaxPageItems}, Inclusive: true}
	for _, event := range events {
		switch {
		case event.Type != protocol.TypeMessage:
		case event.ThreadTS != 0:
			messages = append(messages, event.Message)
		default:
			query.Oldest, query.Latest = cmp.Or(query.Oldest, event.TS), event.TS
		}
	}
	if query.Latest == 0 {
		return messages, nil
	}
	for message, err := range client.Messages(ctx, id, query) {
		if err != nil {
			return nil, err
		}
		messages = append(messages, message)
	}
	slices.SortFunc(messages, func(a, b protocol.Message) int { return cmp.Compare(a.Seq, b.Seq) })
	return messages, nil
}

func showEach(messages []protocol.Message, show func(protocol.Message) error) error {
	for _, message := range messages {
		if err := show(message); err != nil {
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
