package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/dunlin-im/dunlin/protocol"
)

type sendCommand struct {
	Channel        string   `arg:"" help:"A channel's id or name, or @user for a DM."`
	Text           []string `arg:"" optional:"" help:"The message. Without it, standard input is sent."`
	IdempotencyKey string   `env:"-" placeholder:"KEY" help:"Makes it safe to run the command again."`
	clientFlags
}

func (c *sendCommand) Run(ctx context.Context, streams console) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	text := strings.Join(c.Text, " ")
	if len(c.Text) == 0 {
		// One character more than the limit is enough to be refused.
		read, err := io.ReadAll(io.LimitReader(streams.in, (protocol.MaxTextChars+2)*utf8.UTFMax))
		if err != nil {
			return fmt.Errorf("read standard input: %w", err)
		}
		text = strings.TrimSuffix(strings.TrimSuffix(string(read), "\n"), "\r")
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	id, err := findChannel(ctx, client, c.Channel, true)
	if err != nil {
		return err
	}
	sent, err := client.Send(ctx, protocol.SendRequest{ChannelID: id, Text: text, IdempotencyKey: c.IdempotencyKey})
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(streams, sent)
	}
	_, err = fmt.Fprintf(streams.out, "Sent to %s as seq %d, ts %s.\n", sent.ChannelID, sent.Seq, sent.TS)
	return err
}
