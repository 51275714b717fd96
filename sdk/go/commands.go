package dunlin

import (
	"context"
	"errors"

	"github.com/dunlin-im/dunlin/protocol"
)

// Edit changes one of the user's messages, and returns its ts with the seq of the
// event that says so. Like the methods below, it is repeated through refusals that may
// pass and through reconnections, until ctx ends.
func (c *Conn) Edit(ctx context.Context, message protocol.MessageRef, edit protocol.EditRequest) (protocol.Sent, error) {
	frame := &protocol.EditFrame{Header: protocol.Header{Type: protocol.TypeEdit}, MessageRef: message, EditRequest: edit}
	return c.command(ctx, &frame.Header, frame)
}

// Delete deletes a message.
func (c *Conn) Delete(ctx context.Context, message protocol.MessageRef) (protocol.Sent, error) {
	frame := &protocol.DeleteFrame{Header: protocol.Header{Type: protocol.TypeDelete}, MessageRef: message}
	return c.command(ctx, &frame.Header, frame)
}

// React adds the user's reaction to a message.
func (c *Conn) React(ctx context.Context, message protocol.MessageRef, emoji string) (protocol.Sent, error) {
	frame := &protocol.ReactFrame{Header: protocol.Header{Type: protocol.TypeReact}, MessageRef: message, Emoji: emoji}
	return c.command(ctx, &frame.Header, frame)
}

// Unreact removes it.
func (c *Conn) Unreact(ctx context.Context, message protocol.MessageRef, emoji string) (protocol.Sent, error) {
	frame := &protocol.ReactFrame{Header: protocol.Header{Type: protocol.TypeReact}, MessageRef: message, Emoji: emoji, Remove: true}
	return c.command(ctx, &frame.Header, frame)
}

// Pin pins a message.
func (c *Conn) Pin(ctx context.Context, message protocol.MessageRef) (protocol.Sent, error) {
	frame := &protocol.PinFrame{Header: protocol.Header{Type: protocol.TypePin}, MessageRef: message}
	return c.command(ctx, &frame.Header, frame)
}

// Unpin unpins it.
func (c *Conn) Unpin(ctx context.Context, message protocol.MessageRef) (protocol.Sent, error) {
	frame := &protocol.PinFrame{Header: protocol.Header{Type: protocol.TypePin}, MessageRef: message, Remove: true}
	return c.command(ctx, &frame.Header, frame)
}

func (c *Conn) command(ctx context.Context, header *protocol.Header, frame any) (protocol.Sent, error) {
	pause := backoff{limit: maxRESTBackoff}
	for {
		ack, err := askOnce[protocol.AckFrame](ctx, c, header, frame)
		if err == nil {
			return protocol.Sent{ChannelID: ack.ChannelID, Seq: ack.Seq, TS: ack.TS}, nil
		}
		if refusal, refused := errors.AsType[*protocol.Error](err); (!refused || !refusal.Retryable()) && !errors.Is(err, errSocketLost) {
			return protocol.Sent{}, err
		}
		if !sleep(ctx, pause.after(err), nil) {
			return protocol.Sent{}, gaveUp(ctx, err)
		}
	}
}
