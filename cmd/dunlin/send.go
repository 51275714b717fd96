package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

type sendCommand struct {
	Channel        string   `arg:"" help:"A channel's id or name, or @user for a DM."`
	Text           []string `arg:"" optional:"" help:"The message. Without it or a file, standard input is sent."`
	File           []string `short:"f" env:"-" sep:"none" placeholder:"PATH" help:"Attach a file. It can be repeated."`
	IdempotencyKey string   `env:"-" placeholder:"KEY" help:"Makes it safe to run the command again."`
	clientFlags
}

func (c *sendCommand) Run(ctx context.Context, streams console) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	text := strings.Join(c.Text, " ")
	if len(c.Text) == 0 && len(c.File) == 0 {
		// One character more than the limit is enough to be refused.
		read, err := io.ReadAll(io.LimitReader(streams.in, (protocol.MaxTextChars+2)*utf8.UTFMax))
		if err != nil {
			return fmt.Errorf("read standard input: %w", err)
		}
		text = strings.TrimSuffix(strings.TrimSuffix(string(read), "\n"), "\r")
	}
	finding, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	request := protocol.SendRequest{Text: text, IdempotencyKey: c.IdempotencyKey}
	if request.ChannelID, err = findChannel(finding, client, c.Channel, true); err != nil {
		return err
	}
	for _, path := range c.File {
		uploaded, err := upload(ctx, client, request.ChannelID, path)
		if err != nil {
			return fmt.Errorf("attach %s: %w", path, err)
		}
		request.Files = append(request.Files, uploaded.ID)
	}
	ctx, cancel = context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	sent, err := client.Send(ctx, request)
	if err != nil {
		return err
	}
	if c.JSON {
		return printJSON(streams, sent)
	}
	_, err = fmt.Fprintf(streams.out, "Sent to %s as seq %d, ts %s.\n", sent.ChannelID, sent.Seq, sent.TS)
	return err
}

func upload(ctx context.Context, client *dunlin.Client, channelID, path string) (protocol.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return protocol.File{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return protocol.File{}, err
	}
	options := dunlin.UploadOptions{Name: info.Name(), ChannelID: channelID}
	if info.Mode().IsRegular() {
		options.Size = info.Size()
	}
	return client.Upload(ctx, file, options)
}
