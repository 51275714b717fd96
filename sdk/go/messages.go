package dunlin

import (
	"context"
	"iter"
	"net/http"

	"github.com/dunlin-im/dunlin/protocol"
)

// Message returns one message or reply, as it now stands.
func (c *Client) Message(ctx context.Context, message protocol.MessageRef) (protocol.Message, error) {
	return callMessage[protocol.Message](ctx, c, message, request{method: http.MethodGet})
}

// Edit replaces those parts of the caller's message that edit holds.
func (c *Client) Edit(ctx context.Context, message protocol.MessageRef, edit protocol.EditRequest) (protocol.Message, error) {
	return callMessage[protocol.Message](ctx, c, message, request{method: http.MethodPatch, body: edit})
}

// Delete deletes a message, for everyone.
func (c *Client) Delete(ctx context.Context, message protocol.MessageRef) (protocol.Sent, error) {
	return callMessage[protocol.Sent](ctx, c, message, request{method: http.MethodDelete})
}

// React adds the caller's reaction to a message.
func (c *Client) React(ctx context.Context, message protocol.MessageRef, emoji string) (protocol.Sent, error) {
	return c.callReaction(ctx, message, emoji, http.MethodPut)
}

// Unreact takes the caller's reaction back.
func (c *Client) Unreact(ctx context.Context, message protocol.MessageRef, emoji string) (protocol.Sent, error) {
	return c.callReaction(ctx, message, emoji, http.MethodDelete)
}

func (c *Client) callReaction(ctx context.Context, message protocol.MessageRef, emoji, method string) (protocol.Sent, error) {
	if err := protocol.CheckEmoji(emoji); err != nil {
		return protocol.Sent{}, err
	}
	return callMessage[protocol.Sent](ctx, c, message, request{method: method, path: "/reactions" + segment(emoji)})
}

// Pin pins a message.
func (c *Client) Pin(ctx context.Context, message protocol.MessageRef) (protocol.Sent, error) {
	return callMessage[protocol.Sent](ctx, c, message, request{method: http.MethodPut, path: "/pin"})
}

// Unpin unpins a message.
func (c *Client) Unpin(ctx context.Context, message protocol.MessageRef) (protocol.Sent, error) {
	return callMessage[protocol.Sent](ctx, c, message, request{method: http.MethodDelete, path: "/pin"})
}

// Pins returns a channel's pinned messages, the latest pinned first.
func (c *Client) Pins(ctx context.Context, channelID string) ([]protocol.Message, error) {
	page, err := callChannel[protocol.MessagePage](ctx, c, channelID, request{method: http.MethodGet, path: "/pins"})
	return page.Messages, err
}

// Typing tells a channel's other members that the caller is typing, in a thread or for
// zero at the top level.
func (c *Client) Typing(ctx context.Context, channelID string, thread protocol.TS) error {
	_, err := callChannel[protocol.TypingRequest](ctx, c, channelID, request{method: http.MethodPost, path: "/typing", body: protocol.TypingRequest{ThreadTS: thread}})
	return err
}

// ReplyPage returns a page of the replies in the thread that holds a message, oldest
// first, with its root and the caller's place in it.
func (c *Client) ReplyPage(ctx context.Context, message protocol.MessageRef, page Page) (protocol.ReplyPage, error) {
	return callChannel[protocol.ReplyPage](ctx, c, message.ChannelID, request{method: http.MethodGet, path: threadPath(message), query: page.values()})
}

// Replies yields all the replies in the thread that holds a message, oldest first.
func (c *Client) Replies(ctx context.Context, message protocol.MessageRef) iter.Seq2[protocol.Message, error] {
	return paged(Page{}, func(page Page) ([]protocol.Message, protocol.Paging, error) {
		got, err := c.ReplyPage(ctx, message, page)
		return got.Messages, got.Paging, err
	})
}

// UpdateThread follows a thread, stops following it, or marks it read.
func (c *Client) UpdateThread(ctx context.Context, message protocol.MessageRef, update protocol.ThreadUpdate) (protocol.ThreadView, error) {
	return callChannel[protocol.ThreadView](ctx, c, message.ChannelID, request{method: http.MethodPatch, path: threadPath(message), body: update})
}

// Threads yields the threads that the caller follows, latest reply first.
func (c *Client) Threads(ctx context.Context) iter.Seq2[protocol.ThreadView, error] {
	return acrossRegions(func(page Page) ([]protocol.ThreadView, protocol.Paging, []string, error) {
		got, err := call[protocol.ThreadPage](ctx, c, request{method: http.MethodGet, path: "/v1/threads", query: page.values()})
		return got.Threads, got.Paging, got.MissingRegions, err
	})
}

func threadPath(message protocol.MessageRef) string { return "/threads/" + message.TS.String() }

// callMessage makes a request whose path is relative to one message.
func callMessage[T any](ctx context.Context, c *Client, message protocol.MessageRef, r request) (T, error) {
	r.path = "/messages/" + message.TS.String() + r.path
	return callChannel[T](ctx, c, message.ChannelID, r)
}
