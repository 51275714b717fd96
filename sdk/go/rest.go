package dunlin

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	channelsPath = "/v1/channels"
	messagesPath = "/v1/messages"
	settingsPath = "/v1/admin/settings"
	statusPath   = "/v1/admin/status"
	regionsPath  = "/v1/admin/regions"
)

// Health reports whether the server at Config.URL is alive. It tries once.
func (c *Client) Health(ctx context.Context) error { return c.check(ctx, c.URL(), protocol.HealthPath) }

// Ready reports whether the server at Config.URL is serving. It tries once.
func (c *Client) Ready(ctx context.Context) error { return c.check(ctx, c.URL(), protocol.ReadyPath) }

func (c *Client) check(ctx context.Context, base, path string) error {
	_, err := callOnce[protocol.Health](ctx, c, base, request{method: http.MethodGet, path: path}, "")
	return err
}

// Edges lists the points of presence that a client may connect to. The client
// remembers them, so one that makes no connection can call this to outlast its edge.
func (c *Client) Edges(ctx context.Context) ([]protocol.Edge, error) {
	list, err := call[protocol.EdgeList](ctx, c, edgesRequest())
	c.edges.learn(list.Edges)
	return list.Edges, err
}

// CreateChannel creates a channel, or returns the one with this id or pair. With
// neither, a repeat would make a second channel, so the call is retried only
// after a rate limit or a failure to connect.
func (c *Client) CreateChannel(ctx context.Context, req protocol.CreateChannelRequest) (protocol.Channel, error) {
	if err := req.Validate(); err != nil {
		return protocol.Channel{}, err
	}
	return call[protocol.Channel](ctx, c, request{
		method: http.MethodPost, path: channelsPath, body: req,
		unrepeatable: req.ID == "" && req.Kind != protocol.KindDM,
	})
}

// Channel returns one channel.
func (c *Client) Channel(ctx context.Context, channelID string) (protocol.Channel, error) {
	return callChannel[protocol.Channel](ctx, c, channelID, request{method: http.MethodGet})
}

// UpdateChannel changes a channel's name, topic, metadata or options, or archives it.
func (c *Client) UpdateChannel(ctx context.Context, channelID string, req protocol.UpdateChannelRequest) (protocol.Channel, error) {
	return callChannel[protocol.Channel](ctx, c, channelID, request{method: http.MethodPatch, body: req})
}

// DeleteChannel deletes a channel, for everyone and for good.
func (c *Client) DeleteChannel(ctx context.Context, channelID string) (protocol.ChannelDeleted, error) {
	return callChannel[protocol.ChannelDeleted](ctx, c, channelID, request{method: http.MethodDelete, unrepeatable: true})
}

// SetPreferences mutes a channel, hides it or marks it unread, for the caller alone.
func (c *Client) SetPreferences(ctx context.Context, channelID string, update protocol.PreferencesUpdate) (protocol.Channel, error) {
	return callChannel[protocol.Channel](ctx, c, channelID, request{method: http.MethodPatch, path: "/preferences", body: update})
}

// AddMembers adds users to a channel. Adding oneself joins a public one.
func (c *Client) AddMembers(ctx context.Context, channelID string, userIDs ...string) (protocol.MembersChanged, error) {
	return callChannel[protocol.MembersChanged](ctx, c, channelID, request{
		method: http.MethodPost, path: "/members", body: protocol.AddMembersRequest{UserIDs: userIDs},
	})
}

// RemoveMember removes a user from a channel. Removing oneself leaves it.
func (c *Client) RemoveMember(ctx context.Context, channelID, userID string) (protocol.MembersChanged, error) {
	return c.callMember(ctx, channelID, userID, request{method: http.MethodDelete})
}

// SetOwner makes a member an owner of a channel, or an ordinary member.
func (c *Client) SetOwner(ctx context.Context, channelID, userID string, owner bool) (protocol.MembersChanged, error) {
	return c.callMember(ctx, channelID, userID, request{method: http.MethodPatch, body: protocol.UpdateMemberRequest{Owner: &owner}})
}

func (c *Client) callMember(ctx context.Context, channelID, userID string, r request) (protocol.MembersChanged, error) {
	if err := protocol.CheckID("user_id", userID); err != nil {
		return protocol.MembersChanged{}, err
	}
	r.path = "/members" + segment(userID)
	return callChannel[protocol.MembersChanged](ctx, c, channelID, r)
}

// segment returns text as the next part of a path. Dots are escaped too, since a router
// would take ".." for a step up.
func segment(text string) string { return "/" + strings.ReplaceAll(url.PathEscape(text), ".", "%2E") }

// Send posts a message over REST. A request with no idempotency key is given
// one, so that a retry cannot store it twice.
func (c *Client) Send(ctx context.Context, req protocol.SendRequest) (protocol.Sent, error) {
	if err := prepareSend(&req); err != nil {
		return protocol.Sent{}, err
	}
	return call[protocol.Sent](ctx, c, request{method: http.MethodPost, path: messagesPath, body: req})
}

// prepareSend checks a message, and gives it an idempotency key if it has none.
func prepareSend(req *protocol.SendRequest) error {
	if !utf8.ValidString(req.Text) {
		return protocol.Errorf(protocol.CodeMalformed, "text is not valid UTF-8")
	}
	if req.IdempotencyKey == "" {
		req.IdempotencyKey = rand.Text()
	}
	return req.Validate()
}

// SendReceipt raises the caller's delivered or read cursor, and returns where it stands.
func (c *Client) SendReceipt(ctx context.Context, channelID string, req protocol.ReceiptRequest) (protocol.Receipt, error) {
	return callChannel[protocol.Receipt](ctx, c, channelID, request{method: http.MethodPost, path: "/receipts", body: req})
}

// Settings returns the workspace's settings. It needs the admin role.
func (c *Client) Settings(ctx context.Context) (protocol.Settings, error) {
	return call[protocol.Settings](ctx, c, request{method: http.MethodGet, path: settingsPath})
}

// UpdateSettings changes the workspace's settings. It needs the admin role.
func (c *Client) UpdateSettings(ctx context.Context, update protocol.SettingsUpdate) (protocol.Settings, error) {
	return call[protocol.Settings](ctx, c, request{method: http.MethodPatch, path: settingsPath, body: update})
}

// Status describes the deployment's nodes and shards. It needs the admin role.
func (c *Client) Status(ctx context.Context) (protocol.Status, error) {
	return call[protocol.Status](ctx, c, request{method: http.MethodGet, path: statusPath})
}

// Regions returns where the workspace's data may be stored. It needs the admin role.
func (c *Client) Regions(ctx context.Context) (protocol.Placement, error) {
	return call[protocol.Placement](ctx, c, request{method: http.MethodGet, path: regionsPath})
}

// SetRegions sets the workspace's home and allowed regions. It needs the admin role.
func (c *Client) SetRegions(ctx context.Context, placement protocol.Placement) (protocol.Placement, error) {
	return call[protocol.Placement](ctx, c, request{method: http.MethodPut, path: regionsPath, body: placement})
}

// callChannel makes a request whose path is relative to one channel.
func callChannel[T any](ctx context.Context, c *Client, channelID string, r request) (T, error) {
	if err := protocol.CheckChannelID("the channel's id", channelID); err != nil {
		var none T
		return none, err
	}
	r.path = channelsPath + "/" + channelID + r.path
	return call[T](ctx, c, r)
}
