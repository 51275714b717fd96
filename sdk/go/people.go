package dunlin

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strconv"

	"github.com/dunlin-im/dunlin/protocol"
)

const (
	usersPath      = "/v1/users"
	blocksPath     = "/v1/blocks"
	adminUsersPath = "/v1/admin/users"
	sessionsPath   = "/v1/admin/sessions"
	reportsPath    = "/v1/admin/reports"
)

// callItem makes a request whose path is relative to one item of a collection.
func callItem[T any](ctx context.Context, c *Client, collection, id string, r request) (T, error) {
	if err := protocol.CheckID("the id", id); err != nil {
		var none T
		return none, err
	}
	r.path = collection + segment(id) + r.path
	return call[T](ctx, c, r)
}

// listAll yields every item of the list at path.
func listAll[P, T any](ctx context.Context, c *Client, path string, filter url.Values, open func(P) ([]T, protocol.Paging)) iter.Seq2[T, error] {
	return paged(Page{}, func(page Page) ([]T, protocol.Paging, error) {
		query := page.values()
		maps.Copy(query, filter)
		got, err := call[P](ctx, c, request{method: http.MethodGet, path: path, query: query})
		items, paging := open(got)
		return items, paging, err
	})
}

// User returns a user's profile. One who has none has only an id.
func (c *Client) User(ctx context.Context, userID string) (protocol.User, error) {
	return callItem[protocol.User](ctx, c, usersPath, userID, request{method: http.MethodGet})
}

// Users returns up to [protocol.MaxProfilesPerRequest] profiles, in order.
func (c *Client) Users(ctx context.Context, userIDs ...string) ([]protocol.User, error) {
	list, err := call[protocol.UserList](ctx, c, request{method: http.MethodPost, path: "/v1/profiles", body: protocol.UsersRequest{UserIDs: userIDs}})
	return list.Users, err
}

// SetProfile replaces the caller's profile, or with the server or admin role anyone's.
func (c *Client) SetProfile(ctx context.Context, userID string, profile protocol.Profile) (protocol.User, error) {
	return callItem[protocol.User](ctx, c, usersPath, userID, request{method: http.MethodPut, body: profile})
}

// Privacy returns what a user hides from other members.
func (c *Client) Privacy(ctx context.Context, userID string) (protocol.Privacy, error) {
	return callItem[protocol.Privacy](ctx, c, usersPath, userID, request{method: http.MethodGet, path: "/privacy"})
}

// UpdatePrivacy changes what a user hides from other members.
func (c *Client) UpdatePrivacy(ctx context.Context, userID string, update protocol.PrivacyUpdate) (protocol.Privacy, error) {
	return callItem[protocol.Privacy](ctx, c, usersPath, userID, request{method: http.MethodPatch, path: "/privacy", body: update})
}

// Presence returns whether a user is online. To follow it, use [Conn.Watch].
func (c *Client) Presence(ctx context.Context, userID string) (protocol.Presence, error) {
	return callItem[protocol.Presence](ctx, c, usersPath, userID, request{method: http.MethodGet, path: "/presence"})
}

// Block keeps a user from the caller's DM and presence.
func (c *Client) Block(ctx context.Context, userID string) error {
	_, err := callItem[protocol.Block](ctx, c, blocksPath, userID, request{method: http.MethodPut})
	return err
}

// Unblock undoes [Client.Block].
func (c *Client) Unblock(ctx context.Context, userID string) error {
	_, err := callItem[protocol.Block](ctx, c, blocksPath, userID, request{method: http.MethodDelete})
	return err
}

// Blocks yields the users whom the caller blocks, by id.
func (c *Client) Blocks(ctx context.Context) iter.Seq2[protocol.Block, error] {
	return listAll(ctx, c, blocksPath, nil, func(p protocol.BlockPage) ([]protocol.Block, protocol.Paging) { return p.Blocks, p.Paging })
}

// Report reports a user or a message to the workspace's admins. Past
// [protocol.MaxReportsPerHour] it waits, so give ctx a deadline.
func (c *Client) Report(ctx context.Context, report protocol.ReportRequest) (protocol.Report, error) {
	return call[protocol.Report](ctx, c, request{method: http.MethodPost, path: "/v1/reports", body: report})
}

// Standing returns what admins have decided about a user. Like every method below, it
// needs the admin role.
func (c *Client) Standing(ctx context.Context, userID string) (protocol.Standing, error) {
	return callItem[protocol.Standing](ctx, c, adminUsersPath, userID, request{method: http.MethodGet})
}

// DisableUser refuses all of a user's tokens, and closes their connections.
func (c *Client) DisableUser(ctx context.Context, userID string) (protocol.Standing, error) {
	return callItem[protocol.Standing](ctx, c, adminUsersPath, userID, request{method: http.MethodPost, path: "/disable"})
}

// EnableUser undoes [Client.DisableUser].
func (c *Client) EnableUser(ctx context.Context, userID string) (protocol.Standing, error) {
	return callItem[protocol.Standing](ctx, c, adminUsersPath, userID, request{method: http.MethodPost, path: "/enable"})
}

// RevokeTokens refuses the tokens that a user has now, and closes their connections.
// It takes up to a second, after which a new token works.
func (c *Client) RevokeTokens(ctx context.Context, userID string) (protocol.Standing, error) {
	return callItem[protocol.Standing](ctx, c, adminUsersPath, userID, request{method: http.MethodPost, path: "/revoke"})
}

// DisabledUsers yields the disabled users, by id.
func (c *Client) DisabledUsers(ctx context.Context) iter.Seq2[protocol.Standing, error] {
	return listAll(ctx, c, adminUsersPath, nil, func(p protocol.StandingPage) ([]protocol.Standing, protocol.Paging) { return p.Users, p.Paging })
}

// Sessions yields a user's live connections, or with no user the workspace's.
func (c *Client) Sessions(ctx context.Context, userID string) iter.Seq2[protocol.Session, error] {
	return listAll(ctx, c, sessionsPath, url.Values{"user_id": {userID}}, func(p protocol.SessionPage) ([]protocol.Session, protocol.Paging) {
		return p.Sessions, p.Paging
	})
}

// EndSession closes one connection. Its token stays good.
func (c *Client) EndSession(ctx context.Context, sessionID string) (protocol.Session, error) {
	return callItem[protocol.Session](ctx, c, sessionsPath, sessionID, request{method: http.MethodDelete})
}

// ReportQuery picks reports.
type ReportQuery struct {
	// Resolved picks the resolved ones, in place of the open ones.
	Resolved bool
}

// Reports yields reports, oldest first.
func (c *Client) Reports(ctx context.Context, q ReportQuery) iter.Seq2[protocol.Report, error] {
	filter := url.Values{"resolved": {strconv.FormatBool(q.Resolved)}}
	return listAll(ctx, c, reportsPath, filter, func(p protocol.ReportPage) ([]protocol.Report, protocol.Paging) { return p.Reports, p.Paging })
}

// ResolveReport closes a report, with a note for other admins.
func (c *Client) ResolveReport(ctx context.Context, reportID, resolution string) (protocol.Report, error) {
	body := protocol.ResolveRequest{Resolution: resolution}
	return callItem[protocol.Report](ctx, c, reportsPath, reportID, request{method: http.MethodPost, path: "/resolve", body: body})
}
