package rest

import (
	"cmp"
	"net/http"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/protocol"
)

const messagePath = channelPath + "/messages/{ts}"

// aboutMessage returns a handler for a path that names a message.
func aboutMessage[Out any](handle func(*call, protocol.MessageRef) (*Out, error)) func(*call) (*Out, error) {
	return func(c *call) (*Out, error) {
		ts, err := protocol.ParseTS(c.request.PathValue("ts"))
		if err != nil {
			return nil, err
		}
		return handle(c, protocol.MessageRef{ChannelID: c.channelID(), TS: ts})
	}
}

// aboutMessageWith is aboutMessage for a route with a body.
func aboutMessageWith[In, Out any](handle func(*call, protocol.MessageRef, *In) (*Out, error)) func(*call, *In) (*Out, error) {
	return func(c *call, in *In) (*Out, error) {
		return aboutMessage(func(c *call, ref protocol.MessageRef) (*Out, error) { return handle(c, ref, in) })(c)
	}
}

func messageRoutes() []route {
	return []route{
		withBody(operation{
			id: "sendMessage", method: http.MethodPost, path: "/v1/messages", parameters: []parameter{idempotencyKeyParameter},
			summary: "Send a message or a reply. It is on disk when this returns",
		}, sendMessage),
		bodiless(operation{
			id: "listMessages", method: http.MethodGet, path: channelPath + "/messages", parameters: paged(oldestParameter, latestParameter, inclusiveParameter),
			summary: "List a channel's top-level messages, newest first",
		}, listMessages),
		bodiless(operation{
			id: "getMessage", method: http.MethodGet, path: messagePath, summary: "Get a message or a reply",
		}, aboutMessage(func(c *call, ref protocol.MessageRef) (*protocol.Message, error) {
			return c.Chat.Message(c.ctx, c.caller, ref)
		})),
		bodiless(operation{
			id: "listPins", method: http.MethodGet, path: channelPath + "/pins", summary: "List a channel's pinned messages, the latest pinned first",
		}, func(c *call) (*protocol.MessagePage, error) { return c.Chat.Pins(c.ctx, c.caller, c.channelID()) }),
		bodiless(operation{
			id: "listEvents", method: http.MethodGet, path: channelPath + "/events", parameters: paged(afterParameter),
			summary: "List a channel's events, oldest first, as the socket sends them",
		}, listEvents),
		withBody(operation{
			id: "sendTyping", audit: auditNoChange, method: http.MethodPost, path: channelPath + "/typing", summary: "Tell the other members that the caller is typing",
		}, func(c *call, typing *protocol.TypingRequest) (*protocol.TypingRequest, error) {
			_, err := chat.Await(c.ctx, func(replier shard.Replier) error {
				return c.Chat.StartTyping(c.caller, c.channelID(), typing.ThreadTS, replier)
			})
			return typing, err
		}),
		withBody(operation{
			id: "sendReceipt", audit: auditNoChange, method: http.MethodPost, path: channelPath + "/receipts", summary: "Raise the caller's read or delivered cursor",
		}, func(c *call, receipt *protocol.ReceiptRequest) (*protocol.Receipt, error) {
			return c.Chat.MoveCursor(c.ctx, c.caller, c.channelID(), receipt)
		}),
	}
}

func sendMessage(c *call, send *protocol.SendRequest) (*protocol.Sent, error) {
	key := c.request.Header.Get(idempotencyKeyParameter.name)
	if key != "" && send.IdempotencyKey != "" && key != send.IdempotencyKey {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "the %s header and the idempotency_key field differ", idempotencyKeyParameter.name)
	}
	send.IdempotencyKey = cmp.Or(key, send.IdempotencyKey)
	return c.Chat.Send(c.ctx, c.caller, send)
}

func listMessages(c *call) (*protocol.MessagePage, error) {
	page, pageErr := c.page()
	oldest, oldestErr := optional(c, oldestParameter, parseTS)
	latest, latestErr := optional(c, latestParameter, parseTS)
	inclusive, inclusiveErr := orZero(optional(c, inclusiveParameter, parseBool))
	if err := cmp.Or(pageErr, oldestErr, latestErr, inclusiveErr); err != nil {
		return nil, err
	}
	return c.Chat.Messages(c.ctx, c.caller, c.channelID(), chat.Window{Oldest: oldest, Latest: latest, Inclusive: inclusive}, page)
}

func listEvents(c *call) (*protocol.EventPage, error) {
	page, pageErr := c.page()
	after, afterErr := orZero(optional(c, afterParameter, parseSeq))
	if err := cmp.Or(pageErr, afterErr); err != nil {
		return nil, err
	}
	return c.Chat.Events(c.ctx, c.caller, c.channelID(), after, page)
}
