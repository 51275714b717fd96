package rest

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	channelsPath = "/v1/channels"
	channelPath  = channelsPath + "/{id}"
	membersPath  = channelPath + "/members"
)

func routes() []route {
	return slices.Concat(channelRoutes(), memberRoutes(), messageRoutes(), changeRoutes(), threadRoutes(), adminRoutes(), auditRoutes(),
		retentionRoutes(), holdRoutes(), erasureRoutes(),
		importRoutes(), backupRoutes(),
		peopleRoutes(), signInRoutes(), fileRoutes(), pushRoutes(), webhookRoutes(), searchRoutes(), tieringRoutes(), exportRoutes())
}

func channelRoutes() []route {
	return []route{
		withBody(operation{
			id: "createChannel", method: http.MethodPost, path: channelsPath, creates: true,
			summary: "Create a channel, or get the existing one with this id or pair",
		}, createChannel),
		bodiless(operation{
			id: "listChannels", method: http.MethodGet, path: channelsPath, parameters: append(pageParameters(protocol.MaxPageItems), hiddenParameter),
			summary: "List the caller's channels, latest activity first",
		}, func(c *call) (*protocol.ChannelPage, error) {
			page, pageErr := c.page()
			withHidden, err := orZero(optional(c, hiddenParameter, parseBool))
			if err := cmp.Or(pageErr, err); err != nil {
				return nil, err
			}
			return c.Chat.Channels(c.ctx, c.caller, withHidden, page)
		}),
		bodiless(operation{
			id: "browseChannels", method: http.MethodGet, path: "/v1/public-channels", parameters: paged(queryParameter),
			summary: "List the workspace's public channels, by id",
		}, func(c *call) (*protocol.ChannelPage, error) {
			page, pageErr := c.page()
			query, err := orZero(optional(c, queryParameter, parseText))
			if err := cmp.Or(pageErr, err); err != nil {
				return nil, err
			}
			return c.Chat.Browse(c.ctx, c.caller, query, page)
		}),
		bodiless(operation{
			id: "getChannel", method: http.MethodGet, path: channelPath, summary: "Get a channel",
		}, func(c *call) (*protocol.Channel, error) { return c.Chat.Channel(c.ctx, c.caller, c.channelID()) }),
		withBody(operation{
			id: "updateChannel", method: http.MethodPatch, path: channelPath, summary: "Change a channel's name, topic, metadata or options, or archive it",
		}, func(c *call, update *protocol.UpdateChannelRequest) (*protocol.Channel, error) {
			return c.Chat.UpdateChannel(c.ctx, c.caller, c.channelID(), update)
		}),
		bodiless(operation{
			id: "deleteChannel", method: http.MethodDelete, path: channelPath, summary: "Delete a channel, for everyone and for good",
		}, func(c *call) (*protocol.ChannelDeleted, error) {
			return c.Chat.DeleteChannel(c.ctx, c.caller, c.channelID())
		}),
		withBody(operation{
			id: "setPreferences", method: http.MethodPatch, path: channelPath + "/preferences", summary: "Mute a channel, hide it or mark it unread, for the caller alone",
		}, func(c *call, update *protocol.PreferencesUpdate) (*protocol.Channel, error) {
			return c.Chat.SetPreferences(c.ctx, c.caller, c.channelID(), update)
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
		withBody(operation{
			id: "updateMember", method: http.MethodPatch, path: membersPath + "/{user_id}", summary: "Make a member an owner, or an ordinary member",
		}, func(c *call, update *protocol.UpdateMemberRequest) (*protocol.MembersChanged, error) {
			return c.Chat.UpdateMember(c.ctx, c.caller, c.channelID(), c.request.PathValue("user_id"), update)
		}),
		bodiless(operation{
			id: "removeMember", method: http.MethodDelete, path: membersPath + "/{user_id}", summary: "Remove a member, or leave by removing yourself",
		}, func(c *call) (*protocol.MembersChanged, error) {
			return c.Chat.RemoveMember(c.ctx, c.caller, c.channelID(), c.request.PathValue("user_id"))
		}),
	}
}
