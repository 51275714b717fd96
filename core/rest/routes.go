package rest

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	channelsPath = "/v1/channels"
	channelPath  = channelsPath + "/{id}"
	membersPath  = channelPath + "/members"
)

func routes() []route {
	return slices.Concat(channelRoutes(), memberRoutes(), messageRoutes(), adminRoutes(),
		peopleRoutes(), fileRoutes(), pushRoutes(), webhookRoutes(), searchRoutes())
}

func channelRoutes() []route {
	return []route{
		withBody(operation{
			id: "createChannel", method: http.MethodPost, path: channelsPath, creates: true,
			summary: "Create a channel, or get the existing one with this id or pair",
		}, createChannel),
		bodiless(operation{
			id: "listChannels", method: http.MethodGet, path: channelsPath, parameters: pageParameters(protocol.MaxPageItems),
			summary: "List the caller's channels, latest activity first",
		}, func(c *call) (*protocol.ChannelPage, error) {
			page, err := c.page()
			if err != nil {
				return nil, err
			}
			return c.Chat.Channels(c.ctx, c.caller, page)
		}),
		bodiless(operation{
			id: "getChannel", method: http.MethodGet, path: channelPath, summary: "Get a channel",
		}, func(c *call) (*protocol.Channel, error) { return c.Chat.Channel(c.ctx, c.caller, c.channelID()) }),
		withBody(operation{
			id: "updateChannel", method: http.MethodPatch, path: channelPath, summary: "Change a channel's name or metadata",
		}, func(c *call, update *protocol.UpdateChannelRequest) (*protocol.Channel, error) {
			return c.Chat.UpdateChannel(c.ctx, c.caller, c.channelID(), update)
		}),
	}
}

func createChannel(c *call, request *protocol.CreateChannelRequest) (*protocol.Channel, error) {
	found, created, err := c.Chat.CreateChannel(c.ctx, c.caller, request)
	if created {
		c.status = http.StatusCreated
	}
	return found, err
}

func memberRoutes() []route {
	return []route{
		bodiless(operation{
			id: "listMembers", method: http.MethodGet, path: membersPath, parameters: pageParameters(protocol.MaxPageItems),
			summary: "List a channel's members, with their cursors in a DM or group",
		}, func(c *call) (*protocol.MemberPage, error) {
			page, err := c.page()
			if err != nil {
				return nil, err
			}
			return c.Chat.Members(c.ctx, c.caller, c.channelID(), page)
		}),
		withBody(operation{
			id: "addMembers", method: http.MethodPost, path: membersPath, summary: "Add members, or join a public channel by adding yourself",
		}, func(c *call, add *protocol.AddMembersRequest) (*protocol.MembersChanged, error) {
			return c.Chat.AddMembers(c.ctx, c.caller, c.channelID(), add)
		}),
		bodiless(operation{
			id: "removeMember", method: http.MethodDelete, path: membersPath + "/{user_id}", summary: "Remove a member, or leave by removing yourself",
		}, func(c *call) (*protocol.MembersChanged, error) {
			return c.Chat.RemoveMember(c.ctx, c.caller, c.channelID(), c.request.PathValue("user_id"))
		}),
	}
}

func messageRoutes() []route {
	paged := func(more ...parameter) []parameter {
		return append(pageParameters(protocol.DefaultPageItems), more...)
	}
	return []route{
		withBody(operation{
			id: "sendMessage", method: http.MethodPost, path: "/v1/messages", parameters: []parameter{idempotencyKeyParameter},
			summary: "Send a message. It is on disk when this returns",
		}, sendMessage),
		bodiless(operation{
			id: "listMessages", method: http.MethodGet, path: channelPath + "/messages", parameters: paged(oldestParameter, latestParameter, inclusiveParameter),
			summary: "List a channel's messages, newest first",
		}, listMessages),
		bodiless(operation{
			id: "listEvents", method: http.MethodGet, path: channelPath + "/events", parameters: paged(afterParameter),
			summary: "List a channel's events, oldest first, as the socket sends them",
		}, listEvents),
		withBody(operation{
			id: "sendReceipt", method: http.MethodPost, path: channelPath + "/receipts", summary: "Raise the caller's read or delivered cursor",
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
